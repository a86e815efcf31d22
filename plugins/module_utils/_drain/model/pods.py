"""Which of a node's pods are waited for, and which may be evicted."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .node import Work

Pod = Mapping[str, Any]


def work_of(pods: Iterable[Pod], *, evict: bool) -> Work:
    jobs, evictable = [], []
    for pod in pods:
        metadata = pod["metadata"]
        name = f"{metadata['namespace']}/{metadata['name']}"
        owner = next((each["kind"] for each in metadata.get("ownerReferences", ()) if each.get("controller")), None)
        # A DaemonSet's pods and static pods belong to the node, and never leave it.
        bound = owner == "DaemonSet" or "kubernetes.io/config.mirror" in metadata.get("annotations", {})
        if bound or pod.get("status", {}).get("phase") in ("Succeeded", "Failed"):
            continue
        if _uses_gpu(pod["spec"]) or owner == "Job":
            jobs.append(f"pod {name}")
        elif evict and owner is None:
            jobs.append(f"pod {name} (no controller would replace it)")
        elif evict:
            evictable.append(name)
    return Work(tuple(jobs), tuple(evictable))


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
