"""Takes a drain or a resume through its stages, for a turn and for the gpu_drain role. Private to this collection."""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ..module_utils._drain.model.onward import UNATTENDED, on_same_machine
from ..module_utils._drain.model.wanted import ON_HOST, parse_drain
from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.status import Status
from ..module_utils._variables import prefixed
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
    # The replies of stages that have been taken already.
    ahead: list[Reply] = field(default_factory=list)

    def step(self, link: Link, onward: Sequence[str] = UNATTENDED) -> None:
        """Takes the reply of one stage. Those of `onward` may share its execution, and their replies then wait here."""
        try:
            reply = self.ahead.pop(0) if self.ahead else self._call(link, onward)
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

    def _call(self, link: Link, onward: Sequence[str]) -> Reply:
        is_on_host = self.stage in ON_HOST
        # A role may have come to a host that has nothing to drain, and so no need of the scheduler's secrets.
        onward = () if self.stage == "recall" and not (self.run or self.hold) else onward
        progress = self.result.get("progress", {"frees_gpus": self.frees_gpus, "hold": self.hold})
        details: Reply = {"stage": self.stage, "state": self.state, "inventory_name": link.name, "run": self.run}
        shared = {self.state: sharing(link, onward, as_on_host=is_on_host)}
        call = link.call if link.delegated else functools.partial(link.call_reconnecting, RECONNECT)
        reply = call("drain", at_scheduler=not is_on_host, onward=shared, progress=progress, **details)
        self.ahead = reply.pop("onward", [])
        return reply

    @property
    def jobs(self) -> list[str]:
        """What the next stage is about to wait for."""
        progress: dict[str, Any] = self.result.get("progress", {})
        return list(progress["waiting_for"] or progress["jobs"]) if self.stage in ("wait", "evict") else []


def sharing(link: Link, stages: Sequence[str], *, as_on_host: bool) -> list[str]:
    try:
        return on_same_machine(parse_drain(prefixed(link.declared, "drain_")), stages, as_on_host=as_on_host)
    except Refused:  # The stage says what is wrong with the variables.
        return []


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
