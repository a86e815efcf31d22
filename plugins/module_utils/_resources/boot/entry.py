"""What the systemd unit runs at boot, with no Ansible."""

from __future__ import annotations

import sys
from dataclasses import replace

from ..._host.machine import wait_for
from ..._host.model.consent import Consent
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.session import Session
from ..._host.store import load_saved
from ..mig.owners import other_mig_owners
from ..workloads.apply.refresh import refresh_handover
from ..workloads.system.record import needs_boot_refresh
from .plan.parts import without
from .restore import restore

_DRIVER_WAIT = 60


class _BootSession(Session):
    def observe(self) -> Host:
        """What merely has a GPU open this early has no work to lose, and must not keep the layout away."""
        host = super().observe()
        return replace(host, gpus=tuple(replace(gpu, holders=()) for gpu in host.gpus))


def main() -> int:
    session = _BootSession()
    try:
        _restore(session)
    except GpufleetError as error:
        sys.stderr.write(f"{error}\n")
        return 1
    finally:
        session.gpus.close()
        lines = [*(f"{step.target}: {step.summary}" for step in session.steps), *session.warnings]
        sys.stdout.writelines(f"{line}\n" for line in lines)
    return 0


def _restore(session: Session) -> None:
    machine = session.machine
    # Its steps belong to no change under way, so it takes the lock without the session's account.
    with machine.locked(_DRIVER_WAIT):
        saved = load_saved(machine)
        if owners := other_mig_owners(machine, ignore_gpu_operator=True):
            session.warnings += [f"MIG is left alone. {owner}" for owner in owners]
            saved = without(saved, {address: ["mig"] for address in saved})
        if not (saved or needs_boot_refresh(machine)):
            return
        if not machine.exists("/sys/module/nvidia") and machine.which("modprobe"):
            machine.run(["modprobe", "nvidia"])
        if not wait_for(lambda: session.observe().answers, _DRIVER_WAIT, interval=2):
            raise GpufleetError(f"Nothing was restored: {session.observe().driver.error}.")
        try:
            restore(session, saved, Consent())
        finally:
            refresh_handover(session)
