"""Keeps a scheduler's view of a node's GPUs true across a change. It runs where the scheduler's programs are."""

from __future__ import annotations

from .._host.machine import wait_for
from .._host.model.errors import GpufleetError
from .model.devices import Devices, sharing_of
from .progress import Progress
from .system.kubernetes import Kubernetes
from .system.scheduler import Scheduler

# A daemon that was just restarted has registered by then, and a pod has ended.
_SETTLING = 10
_TERMINATION = 90
# A device plugin may have to wait for its node to come back.
_LONGEST_START = 300


def note_sharing(scheduler: Scheduler, name: str, progress: Progress) -> None:
    if isinstance(scheduler, Kubernetes) and progress.devices.get("answered") and not progress.recorded:
        progress.devices["sharing"] = sharing_of(scheduler.allocatable(name), Devices(**progress.devices))


def stop_agents(scheduler: Scheduler, name: str, progress: Progress) -> None:
    if isinstance(scheduler, Kubernetes) and progress.frees_gpus and scheduler.agents(name):
        scheduler.taint(name, on=True)
        _evict_agents(scheduler, name, progress)


def restart_agents(scheduler: Scheduler, name: str, progress: Progress) -> None:
    """One that tolerates every taint has come back at once, and has seen the old devices."""
    if isinstance(scheduler, Kubernetes) and (scheduler.is_tainted(name) or progress.devices.get("changed")):
        try:
            _evict_agents(scheduler, name, progress)
        finally:
            scheduler.taint(name, on=False)


def require_same_view(scheduler: Scheduler, name: str, progress: Progress, busy_timeout: int) -> None:
    devices = Devices(**progress.devices)
    patience = min(busy_timeout, _LONGEST_START) if isinstance(scheduler, Kubernetes) else 0
    wait_for(lambda: not scheduler.why_not_ready(name, devices), max(patience, _SETTLING), interval=1)
    if why := scheduler.why_not_ready(name, devices):
        raise GpufleetError(f"{name} is not resumed, since {why}")


def _evict_agents(scheduler: Kubernetes, name: str, progress: Progress) -> None:
    agents = scheduler.agents(name)
    for pod in agents:
        if (objection := scheduler.evict(pod)) and "(NotFound)" not in objection:
            raise GpufleetError(f"Cannot stop pod {pod}, which has the GPUs open: {objection}")
        progress.add_step(f"evict pod {pod}, which its DaemonSet starts again")
    if not wait_for(lambda: not agents.items() & scheduler.agents(name).items(), _TERMINATION, interval=1):
        raise GpufleetError(f"The pods {', '.join(agents)} have the GPUs open, and did not end in {_TERMINATION} s.")
