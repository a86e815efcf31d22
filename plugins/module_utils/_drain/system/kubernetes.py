"""Kubernetes, through kubectl. The node's annotation and field ownership say whose cordon it is.

While somebody else has the cordon, a taint of ours keeps the node out.
"""

from __future__ import annotations

import json
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime, timezone
from typing import Any

from ..._host.machine import Completed
from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import listed
from ..._host.model.secrecy import secrets_in
from ..model.devices import Devices, advertised, advertises
from ..model.node import REASON, SOMEBODY, US, Node, Notes, Standing, Work
from ..model.pods import Pod, budgets_over, dra_plugins, gpu_agents, is_ready, movable, over_budget, work_of
from .scheduler import Scheduler

_ANNOTATION = "gpufleet.nvidia/drain"
# In place of the first, while the cordon is not ours.
_ON_TOP = "gpufleet.nvidia/drain-on-top"
_DRAIN_TAINT = {"key": _ANNOTATION, "effect": "NoSchedule"}
_MANAGER = "gpufleet"
# It keeps a DaemonSet from starting again the pods that we have evicted.
_TAINT = {"key": "gpufleet.nvidia/devices", "effect": "NoSchedule"}
_ATTEMPTS = 5


class Kubernetes(Scheduler):
    title = "Kubernetes"

    def node(self, name: str) -> Node | None:
        found = self._get_node(name)
        return _node(found) if found else None

    def census(self, names: Sequence[str]) -> list[Standing]:
        return [_standing(found) for found in self._get("nodes", "--show-managed-fields").get("items", ())]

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
        ours = (node["name"] for node in nodes if _our_reason(node) and node["name"] != name)
        return Work(over_budget(budgets, pods, [pod for other in ours for pod in self._pods(other)]))

    def notes_for(self, name: str, *, is_hold: bool) -> Notes:
        if self.notes.has_dra_plugin or is_hold:
            return self.notes
        return Notes(has_dra_plugin=any(dra_plugins(self.pods_of(name)).values()))

    def drain(self, name: str, reason: str) -> None:
        self._patch(name, lambda found: _kept_out(found, reason))

    def relabel(self, name: str, reason: str) -> bool:
        if _our_reason(self._get_node(name).get("metadata", {})) == reason:
            return False
        self._patch(name, lambda found: _kept_out(found, reason) if _node(found).drained_by == "us" else None)
        return True

    def secure(self, name: str) -> list[str]:
        """Once the other cordon has gone, one of ours shows more plainly than a taint, and lets DaemonSets in."""
        self._patch(name, lambda found: _again(found) if _is_on_top(found) and not _cordon_of(found) else None)
        return []

    def admit_agents(self, name: str, *, on: bool) -> None:
        """A DaemonSet's new pod passes a cordon, but not our taint. Without the taint, ask again at every look."""

        def change(found: dict[str, Any]) -> dict[str, Any] | None:
            if _ON_TOP not in found["metadata"].get("annotations", {}):
                return None
            if not (on and _cordon_of(found)):
                return _again(found)
            return {"spec": {"taints": _taints(found, _DRAIN_TAINT, on=False)}} if _is_on_top(found) else None

        self._patch(name, change)

    def resume(self, name: str, patience: float) -> None:
        self._patch(name, _released)

    def tidy(self, name: str) -> None:
        self._patch(name, _released)

    def why_unheard(self, name: str, devices: Devices) -> str | None:
        found = self._get_node(name)
        # After a quick reboot, Ready is still that of the last boot.
        if found.get("status", {}).get("nodeInfo", {}).get("bootID") != devices.boot_id:
            why = "its kubelet has not reported to Kubernetes since the host booted"
        elif not is_ready(found):
            why = "it is not Ready"
        elif devices.agent_missing_at and self._is_lease_older(name, devices.agent_missing_at):
            why = "its kubelet has stopped renewing its lease"
        else:
            return None
        return f"{why}. Look at `kubectl describe node {name}` and at the kubelet's log on the host, and run again."

    def evict(self, pod: str) -> str | None:
        """Ask for a pod's eviction. Returns the objection, such as a disruption budget's, if there is one."""
        namespace, name = pod.split("/")
        with tempfile.NamedTemporaryFile("w", suffix=".json") as body:
            json.dump({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}, body)
            body.flush()
            path = f"/api/v1/namespaces/{namespace}/pods/{name}/eviction"
            done = self._kubectl("create", f"--raw={path}", f"--filename={body.name}")
        return done.stderr.strip() if done.rc else None

    def pods_of(self, node: str) -> list[Pod]:
        return list(self._get("pods", "--all-namespaces", f"--field-selector=spec.nodeName={node}").get("items", ()))

    def agents(self, name: str) -> dict[str, str]:
        return gpu_agents(self.pods_of(name))

    def allocatable(self, name: str) -> dict[str, str]:
        return dict(self._get_node(name).get("status", {}).get("allocatable", {}))

    def why_not_ready(self, name: str, devices: Devices) -> str | None:
        if self.notes.has_dra_plugin and not any(dra_plugins(self.pods_of(name)).values()):
            return "its DRA kubelet plugin is not ready again. Look at that DaemonSet's pod on the node."
        if devices.sharing == 0 or advertises(allocatable := self.allocatable(name), devices):
            return None
        offered = listed(f"{count} {kind}" for kind, count in advertised(allocatable).items()) or "no GPU"
        real = listed(f"{count} {kind or 'gpu'}" for kind, count in Counter(devices.profiles).items()) or "none"
        return f"it advertises {offered}, and the host has {real}. Check the device plugin and its MIG strategy."

    def is_tainted(self, name: str) -> bool:
        return _TAINT in self._get_node(name).get("spec", {}).get("taints", ())

    def taint(self, name: str, *, on: bool) -> None:
        def change(found: dict[str, Any]) -> dict[str, Any] | None:
            is_on = _TAINT in found.get("spec", {}).get("taints", ())
            return None if is_on == on else {"spec": {"taints": _taints(found, _TAINT, on=on)}}

        self._patch(name, change)

    def _is_lease_older(self, name: str, moment: int) -> bool:
        """Ready outlasts a kubelet by most of a minute. An account that may not read the lease goes by Ready alone."""
        lease = ("lease", name, "--namespace=kube-node-lease", "--output=jsonpath={.spec.renewTime}")
        done = self._kubectl("get", *lease)
        renewed = "" if done.rc else done.stdout
        return bool(renewed) and renewed < datetime.fromtimestamp(moment, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S")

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
        return movable(self.pods_of(node))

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
    name, cordon = found["metadata"]["name"], _cordon_of(found)
    if cordon == "us" or _is_on_top(found):
        return Node(name, "us", label=_our_reason(found["metadata"]) or "")
    if cordon is None:
        return Node(name, None)
    others = _other_managers(found)
    return Node(name, "others", f"cordoned with {', '.join(others)}" if others else "")


def _standing(found: dict[str, Any]) -> Standing:
    """A node whose device plugin is down has lost its GPUs from `allocatable`, but not from `capacity`."""
    metadata, cordon = found["metadata"], _cordon_of(found)
    marks = (*found.get("status", {}).get("capacity", ()), *metadata.get("labels", ()))
    name, has_gpus = metadata["name"], any(mark.startswith(("nvidia.com/gpu", "nvidia.com/mig")) for mark in marks)
    if cordon == "others":
        # Kubernetes keeps no time for a cordon.
        return Standing(name, has_gpus, True, False, ", ".join(_other_managers(found)) or SOMEBODY, "it is cordoned")
    if cordon or _is_on_top(found):
        return Standing(name, has_gpus, True, True, US, _our_reason(metadata) or REASON)
    if not is_ready(found):
        return Standing(name, has_gpus, True, False, "Kubernetes", "it is not Ready")
    return Standing(name, has_gpus)


def _cordon_of(found: dict[str, Any]) -> str | None:
    if not found.get("spec", {}).get("unschedulable"):
        return None
    # Our annotation outlasts somebody's uncordon and cordon, but the field then has another manager.
    return "us" if _ANNOTATION in found["metadata"].get("annotations", {}) and not _other_managers(found) else "others"


def _other_managers(found: dict[str, Any]) -> list[str]:
    return [
        entry.get("manager", "")
        for entry in found["metadata"].get("managedFields", ())
        if "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {}) and entry.get("manager") != _MANAGER
    ]


def _is_on_top(found: dict[str, Any]) -> bool:
    return _DRAIN_TAINT in found.get("spec", {}).get("taints", ())


def _our_reason(metadata: dict[str, Any]) -> str | None:
    annotations: dict[str, str] = metadata.get("annotations", {})
    return annotations.get(_ANNOTATION) or annotations.get(_ON_TOP)


def _taints(found: dict[str, Any], taint: dict[str, str], *, on: bool) -> list[dict[str, str]] | None:
    return [each for each in found.get("spec", {}).get("taints", ()) if each != taint] + [taint] * on or None


def _kept_out(found: dict[str, Any], reason: str) -> dict[str, Any]:
    on_top = _cordon_of(found) == "others"
    annotations = {_ANNOTATION: None, _ON_TOP: reason} if on_top else {_ANNOTATION: reason, _ON_TOP: None}
    spec = {"taints": _taints(found, _DRAIN_TAINT, on=on_top), **({} if on_top else {"unschedulable": True})}
    return {"metadata": {"annotations": annotations}, "spec": spec}


def _again(found: dict[str, Any]) -> dict[str, Any]:
    return _kept_out(found, _our_reason(found["metadata"]) or REASON)


def _released(found: dict[str, Any]) -> dict[str, Any] | None:
    if not (_our_reason(found["metadata"]) or _is_on_top(found)):
        return None
    cordon = {"unschedulable": None} if _cordon_of(found) == "us" else {}
    spec = {"taints": _taints(found, _DRAIN_TAINT, on=False), **cordon}
    return {"metadata": {"annotations": dict.fromkeys((_ANNOTATION, _ON_TOP))}, "spec": spec}
