"""The signs of the Kubernetes GPU Operator's driver container. A boot empties /run, and the driver is minutes away."""

from __future__ import annotations

import contextlib
import os
import time

from .machine import Machine

# The container's root. The folder alone proves nothing, since the Operator makes it on hosts with their own driver too.
ROOT = "/run/nvidia/driver"
READY = "/run/nvidia/validations/.driver-ctr-ready"
# The container compiles the module at every start, and the Operator gives it about this long.
START_SECONDS = 1200
# The unit in which the boot restore waits for that.
LATE_RESTORE = "gpufleet-late-restore"
# The kubelet keeps a folder for each container of a pod, through a reboot too.
_CONTAINERS = ("nvidia-driver-ctr", "k8s-driver-manager")


def is_starting(machine: Machine) -> bool:
    """Its driver is not ready, and the host has booted or the pod has been made only just now."""
    if machine.exists(READY) or not (pods := _driver_pods(machine)):
        return False
    return time.time() - max(machine.boot_time() or 0, *(_modified(machine, pod) for pod in pods)) < START_SECONDS


def is_fresh(machine: Machine, seconds: float) -> bool:
    """Its driver has become ready within this time."""
    return time.time() - _modified(machine, READY) < seconds


def is_expected(machine: Machine) -> bool:
    """For a host that shows no driver. Logs from before this boot may be of a cluster that the host has left."""
    booted = machine.boot_time() or 0
    logs = (log for pod in _driver_pods(machine) for log in machine.glob(f"{pod}/*/*.log"))
    return is_starting(machine) or any(_modified(machine, log) > booted for log in logs)


def _driver_pods(machine: Machine) -> set[str]:
    with contextlib.suppress(OSError):  # Only root may look.
        return {os.path.dirname(path) for name in _CONTAINERS for path in machine.glob(f"/var/log/pods/*/{name}")}
    return set()


def _modified(machine: Machine, path: str) -> float:
    with contextlib.suppress(OSError):  # The kubelet has just removed it.
        return machine.path(path).stat().st_mtime
    return 0
