"""One look at a host, made so that it can run every few minutes beside jobs and beside a driver that hangs."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from .._health.check import check_health
from .._health.model.advice import REBOOT
from .._health.model.finding import HOST, Finding, failures
from .._host.machine import Machine
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.session import Session
from .status import read_status

# Names the processes that an earlier check could not end.
_STUCK = "/run/gpufleet-check.stuck"
# The fewest seconds that a call gets from a driver which is up.
_ONCE_STARTED = 15


class TooLate(BaseException):
    """No handler on the way may take it for an answer."""


@dataclass(frozen=True)
class Look:
    host: Host
    findings: tuple[Finding, ...]
    # The failures that gpu_health_ignore does not accept.
    failed: tuple[Finding, ...]
    # None: it was not asked for, a file is damaged, or the driver still holds an earlier check.
    status: dict[str, Any] | None


def look(session: Session, ignored: Collection[str], *, with_status: bool = True, until: float | None = None) -> Look:
    """`until` is when a call that hangs should have been given up, by the monotonic clock."""
    started, host = time.monotonic(), session.observe()
    if until is not None:
        _allow_for_a_slow_start(session, until, time.monotonic() - started)
    findings, status = check_health(session, host, remembers=True), None
    if with_status:
        with contextlib.suppress(Refused):  # A damaged file must not keep the verdict out of the metrics.
            status = read_status(session.machine, host)
    return Look(host, findings, failures(findings, ignored), status)


def _allow_for_a_slow_start(session: Session, until: float, took: float) -> None:
    """A hang after it must still be found in time. NVML keeps the driver up, and each nvidia-smi may start it anew."""
    least = _ONCE_STARTED if session.gpus.name == "nvml" else max(_ONCE_STARTED, 2 * took)
    session.timeout = min(session.timeout, max(least, round(until - time.monotonic())))
    session.gpus.limit_calls(session.timeout)


def look_at_stuck(machine: Machine) -> Look | None:
    """While the driver holds one process, another would only join it."""
    noted = set((machine.read(_STUCK) or "").split())
    if not (stuck := [name for name in noted if _identity(int(name.partition(":")[0]), None) == name]):
        return None
    pids = ", ".join(sorted(name.partition(":")[0] for name in stuck))
    finding = Finding(
        "driver", HOST, "failure", f"An earlier check is still stuck in the driver (pid {pids}).", *REBOOT
    )
    return Look(Host(), (finding,), (finding,), None)


@contextlib.contextmanager
def within(seconds: float) -> Iterator[None]:
    def too_late(_signal: int, _frame: FrameType | None) -> None:
        raise TooLate

    signal.signal(signal.SIGALRM, too_late)
    signal.setitimer(signal.ITIMER_REAL, max(seconds, 0.001))
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def end_children(machine: Machine) -> None:
    """A process inside the driver outlives SIGKILL, and is noted for the next check."""
    pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
    children = {pid: name for pid in pids if (name := _identity(pid, os.getpid()))}
    for pid in children:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(GpufleetError):  # Only root can.
        if children:
            machine.write(_STUCK, "\n".join(children.values()))


def _identity(pid: int, parent: int | None) -> str | None:
    """Of a live process, with its start time since a pid is used again."""
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].split()
    except OSError:
        return None
    return f"{pid}:{int(fields[19])}" if fields[0] != b"Z" and parent in (None, int(fields[1])) else None
