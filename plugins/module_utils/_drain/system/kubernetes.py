"""Kubernetes, through kubectl. The node's annotation and field ownership say whose cordon it is."""

from __future__ import annotations

import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable
from typing import Any

from ..._host.machine import Completed
from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import listed
from ..._host.model.secrecy import secrets_in
from ..model.devices import Devices, advertised, advertises
from ..model.node import Node, Work
from ..model.pods import Pod, budgets_over, gpu_agents, movable, over_budget, work_of
from .scheduler import Scheduler

_ANNOTATION = "gpufleet.nvidia/drain"
_MANAGER = "gpufleet"
# It keeps a DaemonSet from starting again the pods that we have evicted.
_TAINT = {"key": "gpufleet.nvidia/devices", "effect": "NoSchedule"}
_ATTEMPTS = 5


class Kubernetes(Scheduler):
    title = "Kubernetes"

    def node(self, name: str) -> Node | None:
        found = self._get_node(name)
        return _node(found) if found else None

    def work(self, name: str) -> Work:
        pods = self._pods(name)
        work = work_of(pods, evict=self.wanted.evict)
        if self.wanted.evict or not pods:
            return work
        # The pods that are left would go down with a reboot, which asks no budget as an eviction does.
        budgets = budgets_over(pods, self._get("poddisruptionbudgets", "--all-namespaces").get("items", ()))
        if work.jobs or not budgets:
            return work
        nodes = (node["metadata"] for node in self._get("nodes").get("items", ()))
        ours = (node["name"] for node in nodes if _ANNOTATION in node.get("annotations", {}) and node["name"] != name)
        return Work(over_budget(budgets, pods, [pod for other in ours for pod in self._pods(other)]))

    def drain(self, name: str, reason: str) -> None:
        self._cordon(name, reason, found_as=None)

    def relabel(self, name: str, reason: str) -> bool:
        if self._get_node(name).get("metadata", {}).get("annotations", {}).get(_ANNOTATION) == reason:
            return False
        self._cordon(name, reason, found_as="us")
        return True

    def resume(self, name: str) -> None:
        self._cordon(name, None, found_as="us")

    def evict(self, pod: str) -> str | None:
        """Ask for a pod's eviction. Returns the objection, such as a disruption budget's, if there is one."""
        namespace, name = pod.split("/")
        with tempfile.NamedTemporaryFile("w", suffix=".json") as body:
            json.dump({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}, body)
            body.flush()
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/eviction"
            done = self._kubectl("create", f"--raw={path}", f"--filename={body.name}")
        return done.stderr.strip() if done.rc else None

    def agents(self, name: str) -> dict[str, str]:
        return gpu_agents(self._all_pods(name))

    def allocatable(self, name: str) -> dict[str, str]:
        return dict(self._get_node(name).get("status", {}).get("allocatable", {}))

    def why_not_ready(self, name: str, devices: Devices) -> str | None:
        if devices.sharing == 0 or advertises(allocatable := self.allocatable(name), devices):
            return None
        offered = listed(f"{count} {kind}" for kind, count in advertised(allocatable).items()) or "no GPU"
        real = listed(f"{count} {kind or 'gpu'}" for kind, count in Counter(devices.profiles).items()) or "none"
        return f"it advertises {offered}, and the host has {real}. Check the device plugin and its MIG strategy."

    def is_tainted(self, name: str) -> bool:
        return _TAINT in self._get_node(name).get("spec", {}).get("taints", ())

    def taint(self, name: str, *, on: bool) -> None:
        def change(found: dict[str, Any]) -> dict[str, Any] | None:
            taints = found.get("spec", {}).get("taints", [])
            others = [taint for taint in taints if taint != _TAINT]
            return None if (_TAINT in taints) == on else {"spec": {"taints": others + [_TAINT] * on}}

        self._patch(name, change)

    def _cordon(self, name: str, reason: str | None, *, found_as: str | None) -> None:
        """With no reason, it uncordons."""
        patch = {"metadata": {"annotations": {_ANNOTATION: reason}}, "spec": {"unschedulable": bool(reason) or None}}
        self._patch(name, lambda found: patch if _node(found).drained_by == found_as else None)

    def _patch(self, name: str, change: Callable[[dict[str, Any]], dict[str, Any] | None]) -> None:
        """One write, which the server turns down if anybody has changed the node since we looked."""
        for _attempt in range(_ATTEMPTS):
            found = self._get_node(name)
            if not (patch := found and change(found)):
                return
            metadata = {**patch.get("metadata", {}), "resourceVersion": found["metadata"]["resourceVersion"]}
            options = (
                "--type=merge",
                f"--field-manager={_MANAGER}",
                f"--patch={json.dumps({**patch, 'metadata': metadata})}",
            )
            done = self._kubectl("patch", "node", found["metadata"]["name"], *options)
            if "(Conflict)" not in done.stderr:
                break
        done.check()

    def _pods(self, node: str) -> list[Pod]:
        return movable(self._all_pods(node))

    def _all_pods(self, node: str) -> list[Pod]:
        return list(self._get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={node}").get("items", ()))

    def _get_node(self, name: str) -> dict[str, Any]:
        # The kubelet registers its host's name in lower case.
        return self._get("node", name.lower(), "--ignore-not-found", "--show-managed-fields")

    def _get(self, *what: str) -> dict[str, Any]:
        done = self._kubectl("get", *what, "--output=json").check()
        try:
            return dict(json.loads(done.stdout or "{}"))
        except ValueError:
            raise GpufleetError(f"`{' '.join(done.argv)}` did not print JSON. Check gpu_drain_kubectl.") from None

    def _kubectl(self, *arguments: str) -> Completed:
        wanted = self.wanted
        options = [f"--kubeconfig={os.path.expanduser(wanted.kubeconfig)}"] if wanted.kubeconfig else []
        options += [f"--context={wanted.context}"] if wanted.context else []
        ours = (*options, *arguments)
        return self._run_operators((*wanted.kubectl, *ours), ("kubectl", *ours), set(secrets_in(wanted.kubectl)))


def _node(found: dict[str, Any]) -> Node:
    metadata = found["metadata"]
    if not found.get("spec", {}).get("unschedulable"):
        return Node(metadata["name"], None)
    # Our annotation outlasts somebody's uncordon and cordon, but the field then has another manager.
    managers = [
        entry.get("manager", "")
        for entry in metadata.get("managedFields", ())
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
    ]
    others = [manager for manager in managers if manager != _MANAGER]
    if _ANNOTATION in metadata.get("annotations", {}) and not others:
        return Node(metadata["name"], "us")
    return Node(metadata["name"], "others", f"cordoned with {', '.join(others)}" if others else "")
