"""Which of a node's pods are waited for, and which may be evicted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .node import Work

Pod = Mapping[str, Any]
Budget = Mapping[str, Any]
# Controllers known to start a lost pod again. Under any other, such as a PyTorchJob, its work may be lost with it.
_REPLACING = ("ReplicaSet", "StatefulSet", "ReplicationController")
_AGENT = re.compile(r"nvidia\S*[-/]device-plugin|dcgm|gpu-feature-discovery")
# A chart may rename the pod and mirror the image, so the programs count too.
_DRA_PLUGIN = re.compile(
    r"nvidia\S*[-/]dra-(driver|plugin)|dra-driver-(nvidia|gpu)|\b(gpu|compute-domain)-kubelet-plugin"
)


def work_of(pods: Iterable[Pod], *, evict: bool) -> Work:
    jobs, evictable = [], []
    for pod in movable(pods):
        if _uses_gpu(pod["spec"]) or _owner(pod) == "Job":
            jobs.append(f"pod {_name(pod)}")
        elif _owner(pod) not in _REPLACING:
            jobs.append(f"pod {_name(pod)} (no controller is known to replace it)")
        elif evict:
            evictable.append(_name(pod))
    return Work(tuple(jobs), tuple(evictable))


def movable(pods: Iterable[Pod]) -> list[Pod]:
    """A DaemonSet's pods and static pods belong to the node, and never leave it."""
    return [
        pod
        for pod in pods
        if _owner(pod) != "DaemonSet"
        and "kubernetes.io/config.mirror" not in pod["metadata"].get("annotations", {})
        and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed")
    ]


def gpu_agents(pods: Iterable[Pod]) -> dict[str, str]:
    """The UIDs, by name, of the pods that keep the GPUs open and read the devices only when they start."""
    return {
        _name(pod): pod["metadata"]["uid"]
        for pod in pods
        if _owner(pod) == "DaemonSet" and (_AGENT.search(" ".join(_titles(pod))) or _is_of_dra(pod))
    }


def dra_plugins(pods: Iterable[Pod]) -> dict[str, bool]:
    """Whether each is ready, by name. The driver's other pods have the same image, but they have claims."""
    return {
        _name(pod): "deletionTimestamp" not in pod["metadata"] and is_ready(pod)
        for pod in pods
        if _owner(pod) == "DaemonSet" and _is_of_dra(pod) and not pod["spec"].get("resourceClaims")
    }


def claimants(pods: Iterable[Pod]) -> list[str]:
    """Pods that cannot end while the DRA plugin is away."""
    return [_name(pod) for pod in movable(pods) if pod["spec"].get("resourceClaims")]


def is_ready(pod_or_node: Mapping[str, Any]) -> bool:
    conditions = pod_or_node.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == ("Ready", "True") for each in conditions)


def budgets_over(pods: Sequence[Pod], budgets: Iterable[Budget]) -> list[Budget]:
    return [budget for budget in budgets if any(_covers(budget, pod) for pod in pods)]


def over_budget(budgets: Iterable[Budget], pods: Sequence[Pod], elsewhere: Sequence[Pod]) -> tuple[str, ...]:
    """Those of `pods` that may not go down at the same time as each other and the pods `elsewhere`."""
    held = []
    # The budget has counted a pod that is down already, as it is after our reboot or with its kubelet stopped.
    pods, elsewhere = ([pod for pod in each if not _is_down(pod)] for each in (pods, elsewhere))
    for budget in budgets:
        status, metadata = budget.get("status", {}), budget["metadata"]
        is_current = status.get("observedGeneration", 0) >= metadata["generation"]
        allowed = status.get("disruptionsAllowed", 0) if is_current else 0
        if (count := sum(_covers(budget, pod) for pod in (*pods, *elsewhere))) > allowed:
            why = f"the disruption budget {metadata['name']} lets {allowed} go down, not {count}"
            held += [f"pod {_name(pod)} ({why})" for pod in pods if _covers(budget, pod)]
    return tuple(held)


def _is_down(pod: Pod) -> bool:
    conditions = pod.get("status", {}).get("conditions", ())
    return any(each["type"] == "Ready" and each["status"] != "True" for each in conditions)


def _covers(budget: Budget, pod: Pod) -> bool:
    selector, labels = budget.get("spec", {}).get("selector"), pod["metadata"].get("labels", {})
    if selector is None or budget["metadata"]["namespace"] != pod["metadata"]["namespace"]:
        return False
    return selector.get("matchLabels", {}).items() <= labels.items() and all(
        (labels.get(rule["key"]) in rule["values"] if rule.get("values") else rule["key"] in labels)
        == (rule["operator"] in ("In", "Exists"))
        for rule in selector.get("matchExpressions", ())
    )


def _is_of_dra(pod: Pod) -> bool:
    words = (word for each in pod["spec"]["containers"] for key in ("command", "args") for word in each.get(key, ()))
    return bool(_DRA_PLUGIN.search(" ".join((*_titles(pod), *words))))


def _titles(pod: Pod) -> list[str]:
    return [pod["metadata"]["name"], *(container.get("image", "") for container in pod["spec"]["containers"])]


def _name(pod: Pod) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _owner(pod: Pod) -> str | None:
    return next((each["kind"] for each in pod["metadata"].get("ownerReferences", ()) if each.get("controller")), None)


def _uses_gpu(spec: Mapping[str, Any]) -> bool:
    # An extended resource cannot be requested without a limit.
    containers = (*spec.get("initContainers", ()), *spec["containers"])
    limits = (limit for each in containers for limit in each.get("resources", {}).get("limits", {}).items())
    return (
        any(resource.startswith("nvidia.com/") and amount != "0" for resource, amount in limits)
        # NVIDIA's runtime hands out GPUs without a request, and any claimed device may be one.
        or spec.get("runtimeClassName", "").startswith("nvidia")
        or bool(spec.get("resourceClaims"))
    )
