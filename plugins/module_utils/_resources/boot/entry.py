"""What the systemd unit runs at boot, with no Ansible."""

from __future__ import annotations

import sys
from dataclasses import replace

from ..._host import gpu_operator, systemd
from ..._host.driver_state import read_driver
from ..._host.machine import Machine, wait_for
from ..._host.model.consent import Consent
from ..._host.model.errors import GpufleetError
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.session import Session
from ..._host.store import load_saved
from ..._saved.parts import without
from ..mig.owners import other_mig_owners
from ..workloads.apply.refresh import refresh_handover
from ..workloads.system.record import needs_boot_refresh
from .restore import restore

_DRIVER_WAIT = 60
_LATE = "--after-gpu-operator"


class _BootSession(Session):
    def observe(self) -> Host:
        """What merely has a GPU open this early has no work to lose, and must not keep the layout away."""
        host = super().observe()
        return replace(host, gpus=tuple(replace(gpu, holders=()) for gpu in host.gpus))


def main() -> int:
    is_operators = read_driver(Machine()).source == GPU_OPERATOR
    # By the time that the Operator's driver is there, pods may be too.
    session = Session() if is_operators else _BootSession()
    try:
        if not is_operators:
            _restore(session)
        elif systemd.is_present(session.machine) and _LATE not in sys.argv:
            _hand_on(session)
        elif load_saved(session.machine) or needs_boot_refresh(session.machine):
            _await_operator(session)
            _restore(session)
    except GpufleetError as error:
        sys.stderr.write(f"{error}\n")
        return 1
    finally:
        session.gpus.close()
        lines = [*(f"{step.target}: {step.summary}" for step in session.steps), *session.warnings]
        sys.stdout.writelines(f"{line}\n" for line in lines)
    return 0


def _hand_on(session: Session) -> None:
    """The kubelet waits for this unit, and the Operator's driver for the kubelet. So another unit does the work."""
    unit = gpu_operator.LATE_RESTORE
    description = "--description=Restore the settings of NVIDIA GPUs, once the GPU Operator's driver is ready"
    command = [sys.executable, "-I", sys.argv[0], _LATE]
    session.machine.run(["systemd-run", "--quiet", "--no-block", f"--unit={unit}", description, *command]).check()
    session.warnings.append(f"{unit}.service waits for the GPU Operator's driver.")


def _await_operator(session: Session) -> None:
    """Without the lock, which a check or a run may need in these minutes."""
    if not wait_for(lambda: session.observe().answers, gpu_operator.START_SECONDS, interval=2):
        raise GpufleetError(f"Nothing was restored: {session.observe().driver.error}.")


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
