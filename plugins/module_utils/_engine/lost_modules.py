"""The other modules that a host had before its change, for the gate for the return."""

from __future__ import annotations

from .._health.model.finding import HOST, Finding
from .._host import gpu_operator, other_modules, systemd
from .._host.kernels import running_release
from .._host.machine import Machine, wait_for
from .._host.model.gpu import listed
from .._host.session import Session
from .model.record import ChangeRecord

CHECK = "modules"
_BOOT_WAIT = 300


def lost_modules(machine: Machine, change: ChangeRecord) -> list[str]:
    return [name for name in change.modules if change.has_begun and not other_modules.is_loaded(machine, name)]


def bring_back(session: Session, change: ChangeRecord) -> None:
    """Many are loaded only on first use, as Lustre is for an automount. No job should be the one to find out."""
    machine = session.machine
    if session.check_mode or not lost_modules(machine, change):
        return
    if systemd.is_present(machine):  # A service may be about to load them, with options of its own.
        wait_for(lambda: not (lost_modules(machine, change) and systemd.is_booting(machine)), _BOOT_WAIT, 2)
    # The GPU Operator builds nvidia_fs and gdrdrv in containers of their own, once its driver is ready.
    wait_for(lambda: not (lost_modules(machine, change) and gpu_operator.is_fresh(machine, _BOOT_WAIT)), _BOOT_WAIT, 2)
    for name in lost_modules(machine, change) if machine.which("modprobe") else ():
        if why := other_modules.load(machine, name, running_release(machine), session.timeout):
            session.warnings.append(f"The kernel module {name} did not load: {why}")


def findings_of_loss(machine: Machine, change: ChangeRecord) -> tuple[Finding, ...]:
    if not (names := lost_modules(machine, change)):
        return ()
    message = f"The host has lost these kernel modules, which it was using before the change: {listed(names)}."
    advice = f"Install them for kernel {running_release(machine)}, and load them."
    advice += f" If they are meant to go, add {CHECK} to gpu_health_ignore."
    return (Finding(CHECK, HOST, "failure", message, advice, "configure"),)
