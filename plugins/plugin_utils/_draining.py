"""Takes a drain or a resume through its stages, for a turn and for the gpu_drain role. Private to this collection."""

from __future__ import annotations

import functools
import math
import time
from dataclasses import dataclass, field
from typing import Any

from ..module_utils._drain.model.wanted import ON_HOST
from ..module_utils._host.model.status import Status
from ._link import RECONNECT, Link, Lost, Reply

_REMINDER = 300


@dataclass
class Draining:
    """It is stored between tasks, since the stages may run on two machines."""

    state: str
    run: str | None = None
    # What watches the GPUs for the scheduler must let go of them.
    frees_gpus: bool = False
    # The label of a hold. Such a drain waits for no job.
    hold: str | None = None
    stage: str | None = "recall"
    result: Reply = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    def step(self, link: Link) -> None:
        at_scheduler = self.stage not in ON_HOST
        progress = self.result.get("progress", {"frees_gpus": self.frees_gpus, "hold": self.hold})
        details: Reply = {"stage": self.stage, "state": self.state, "inventory_name": link.name, "run": self.run}
        try:
            call = link.call if link.delegated else functools.partial(link.call_reconnecting, RECONNECT)
            reply = call("drain", at_scheduler=at_scheduler, progress=progress, **details)
        except Lost as lost:
            machine = link.declared.get("drain_delegate", "the controller") if link.delegated else "the host"
            reply = {
                "failed": True,
                "status": Status.FAILED,
                "msg": f"Cannot reach {machine} to drain or resume: {lost}",
            }
        self.warnings += reply.pop("warnings", ())
        self.result = {**self.result, **reply}
        if reply.get("failed"):
            self.stage = None
        elif not reply["progress"]["waiting_for"]:
            self.stage = reply["progress"]["next"]

    @property
    def jobs(self) -> list[str]:
        """What the next stage is about to wait for."""
        progress: dict[str, Any] = self.result.get("progress", {})
        return list(progress["waiting_for"] or progress["jobs"]) if self.stage in ("wait", "evict") else []


class WaitNotice:
    """Says what a host waits for when that changes, and again every few minutes."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._last: tuple[list[str], float] = ([], 0)

    def show(self, jobs: list[str], seconds: float) -> None:
        if jobs and (jobs != self._last[0] or time.time() - self._last[1] > _REMINDER):
            self._last = jobs, time.time()
            left = f"{math.ceil(seconds / 60)} min" if seconds > 90 else f"{max(seconds, 0):.0f} s"
            self._link.say(f"waits, with {left} left: {', '.join(jobs[:5])}" + " and more" * (len(jobs) > 5))
