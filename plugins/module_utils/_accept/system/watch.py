"""Looks at the GPUs while a test runs on them, and gives way at once to anybody's job."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace

from ..._health.check import check_health
from ..._health.gpu.state import SLOWDOWN
from ..._health.gpu.table import check_gpus
from ..._health.model.finding import Finding
from ..._health.rules.xids import is_from_ending_a_job
from ..._health.system.probes import read_health
from ..._host.model.errors import Deferred
from ..._host.model.gpu import Process, listed
from ..._host.model.host import Host
from ..._host.program import Program
from ..._host.session import Session
from .background import IsCalledOff

_EVERY = 2
# DCGM's tests run below its host engine.
_ENGINE = "nv-hostengine"


def require_idle(host: Host) -> None:
    if reasons := [f"{gpu.label} {gpu.why_busy()}" for gpu in host.working_gpus if gpu.busy and not gpu.error]:
        raise Deferred(f"An acceptance needs idle GPUs, and {'; '.join(reasons)}.")


class Watch:
    """It is the `reason_to_stop` of some programs."""

    def __init__(self, session: Session, is_called_off: IsCalledOff, *, with_dcgm: bool = False) -> None:
        self._session, self._is_called_off, self._with_dcgm = session, is_called_off, with_dcgm
        self._before = set(check_health(session, session.observe()))
        self._slowdowns: Counter[Finding] = Counter()
        self._intruders: list[Process] = []
        self._next_look = 0.0
        # In degrees Celsius, by the GPU's label.
        self.hottest: dict[str, int] = {}
        require_idle(session.observe())

    def __call__(self, programs: Sequence[Program]) -> str | None:
        if self._is_called_off():
            return "did not finish in time"
        if time.monotonic() >= self._next_look:
            self._look({program.pid for program in programs})
            self._next_look = time.monotonic() + _EVERY
        return "gave way to a job" if self._intruders else None

    def findings(self, stage: str, ignored: Collection[str]) -> list[Finding]:
        """What has gone wrong since the start. A new Xid counts, unless stopping our own ranks can have caused it."""
        if self._intruders:
            raise Deferred(f"The test gave way to {listed(self._intruders)}, which began to use the GPUs.")
        persistent = [each for each, looks in self._slowdowns.items() if looks > 1 or each.status == "failure"]
        after = check_health(self._session, self._session.observe())
        new = dict.fromkeys(
            each for each in (*persistent, *after) if each.status != "pass" and each not in self._before
        )
        return [
            replace(
                each,
                check=stage,
                status="warning" if each.check in ignored else "failure",
                message=f"Under load, {each.message}",
            )
            for each in new
            if not is_from_ending_a_job(each)
        ]

    def _look(self, ours: set[int]) -> None:
        host = self._session.observe()
        jobs = {job.pid: job for gpu in host.working_gpus for job in gpu.jobs()}
        self._intruders = [job for job in jobs.values() if self._is_foreign(job.pid, ours)]
        self._session.gpus.close()
        if not isinstance(readings := read_health(self._session, host), str):
            found = check_gpus(host, readings)
            self._slowdowns.update(each for each in found if each.check == SLOWDOWN.name and each.status != "pass")
            for gpu in host.working_gpus:
                if (read := readings.get(gpu.pci_address)) and read.temperature is not None:
                    self.hottest[gpu.label] = max(read.temperature, self.hottest.get(gpu.label, 0))

    def _is_foreign(self, pid: int, ours: set[int]) -> bool:
        """One that /proc does not have has just ended, or is ours under the number that the container's host uses."""
        machine = self._session.machine
        if not machine.exists(f"/proc/{pid}"):
            return False
        while pid > 1 and pid not in ours:
            if self._with_dcgm and machine.value(f"/proc/{pid}/comm") == _ENGINE:
                return False
            after_name = (machine.read(f"/proc/{pid}/stat") or "").rpartition(")")[2].split()
            pid = int(after_name[1]) if after_name else 0
        return pid not in ours
