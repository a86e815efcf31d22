"""Keeps a scheduler's view of a node and its GPUs true across a change. It runs where the scheduler's programs are."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping

from .._host.machine import wait_for
from .._host.model.errors import GpufleetError
from .model.devices import Devices, sharing_of
from .model.pods import claimants, dra_plugins, gpu_agents
from .progress import POLL_SECONDS, DrainProgress
from .system.kubernetes import Kubernetes
from .system.scheduler import Scheduler

# A daemon that was just restarted has registered by then, and a pod has ended.
_SETTLING = 10
_TERMINATION = 90
_LOOK_SECONDS = 2
# An agent may start late in a boot, and a device plugin has to wait for it.
_SHORTEST_START, _LONGEST_START = 60, 300


def patience_for_agent(busy_timeout: int) -> int:
    return max(_SHORTEST_START, min(busy_timeout, _LONGEST_START))


def note_sharing(scheduler: Scheduler, name: str, progress: DrainProgress) -> None:
    if isinstance(scheduler, Kubernetes) and progress.devices.get("answered") and not progress.recorded:
        progress.devices["sharing"] = sharing_of(scheduler.allocatable(name), Devices(**progress.devices))


def has_seen_change(scheduler: Scheduler, name: str, progress: DrainProgress) -> bool:
    return bool(progress.devices.get("changed")) and not scheduler.why_not_ready(name, Devices(**progress.devices))


def stop_agents(scheduler: Scheduler, name: str, progress: DrainProgress) -> None:
    if isinstance(scheduler, Kubernetes) and progress.frees_gpus and scheduler.agents(name):
        scheduler.taint(name, on=True)
        _evict_agents(scheduler, name, progress)


def restart_agents(scheduler: Scheduler, name: str, progress: DrainProgress) -> None:
    """One that tolerates every taint has come back at once, and has seen the old devices."""
    if not isinstance(scheduler, Kubernetes) or progress.agents_restarted:
        return
    if scheduler.is_tainted(name) or progress.devices.get("changed"):
        try:
            _evict_agents(scheduler, name, progress)
        finally:
            scheduler.taint(name, on=False)
    progress.agents_restarted = True


def await_heard(scheduler: Scheduler, name: str, progress: DrainProgress, busy_timeout: int) -> bool:
    """Like the next, it says whether the wait is over, and fails once it has lasted too long."""
    devices, patience = Devices(**progress.devices), patience_for_agent(busy_timeout)
    return _poll(lambda: scheduler.why_unheard(name, devices), progress, f"{name} is not fit to take work", patience)


def await_same_view(scheduler: Scheduler, name: str, progress: DrainProgress, busy_timeout: int) -> bool:
    devices, failure = Devices(**progress.devices), f"{name} is not resumed"
    if not isinstance(scheduler, Kubernetes):
        return _poll(lambda: scheduler.why_not_ready(name, devices), progress, failure, _SETTLING)

    def why_not_ready() -> str | None:
        scheduler.admit_agents(name, on=True)
        return scheduler.why_not_ready(name, devices)

    if not scheduler.why_not_ready(name, devices):
        return True
    try:
        return _poll(why_not_ready, progress, failure, max(_SETTLING, min(busy_timeout, _LONGEST_START)))
    finally:
        scheduler.admit_agents(name, on=False)


def _poll(problem: Callable[[], str | None], progress: DrainProgress, failure: str, patience: float) -> bool:
    def is_gone() -> bool:
        try:
            why = problem()
        except GpufleetError as error:
            why = f"its scheduler could not be asked: {error}"  # It may itself be restarting.
        progress.waiting_for = [why] if why else []
        return not why

    deadline = progress.waits.setdefault(failure, time.time()) + patience
    if wait_for(is_gone, min(POLL_SECONDS, deadline - time.time()), interval=_LOOK_SECONDS):
        return True
    if time.time() < deadline:
        return False
    raise GpufleetError(f"{failure}, since {progress.waiting_for.pop()}")


def _evict_agents(scheduler: Kubernetes, name: str, progress: DrainProgress) -> None:
    """The DRA plugin goes last, since a pod with a claim cannot end without it."""
    pods = scheduler.pods_of(name)
    agents, last = gpu_agents(pods), dra_plugins(pods)
    if last and (users := claimants(pods)):
        raise GpufleetError(f"Cannot restart the DRA kubelet plugin while the pods {', '.join(users)} have claims.")
    _evict(scheduler, name, progress, {pod: uid for pod, uid in agents.items() if pod not in last})
    _evict(scheduler, name, progress, {pod: uid for pod, uid in agents.items() if pod in last})


def _evict(scheduler: Kubernetes, name: str, progress: DrainProgress, agents: Mapping[str, str]) -> None:
    if not agents:
        return
    for pod in agents:
        if (objection := scheduler.evict(pod)) and "(NotFound)" not in objection:
            raise GpufleetError(f"Cannot stop pod {pod}, which has the GPUs open: {objection}")
        progress.add_step(f"evict pod {pod}, which its DaemonSet starts again")
    if not wait_for(lambda: not agents.items() & scheduler.agents(name).items(), _TERMINATION, interval=1):
        raise GpufleetError(f"The pods {', '.join(agents)} have the GPUs open, and did not end in {_TERMINATION} s.")
