"""What a change does about the kernel that it has booted, once it knows whether that works."""

from __future__ import annotations

from ..._host.boot_default import GIVEN_UP, make_default, read_pin, why_cannot_choose
from ..._host.kernels import next_release, running_release
from ..._host.model.errors import GpufleetError
from ..._host.session import Session
from ..._resources.kernel.planning import can_fall_back, default_step
from ..lost_modules import lost_modules
from ..model.record import ChangeRecord
from .previous_driver import is_unusable


def offer_way_back(session: Session, change: ChangeRecord) -> tuple[str, ChangeRecord]:
    """After a failure. If the kernel is the likely cause, the earlier one becomes the default at once."""
    machine, earlier = session.machine, change.before.get("kernel")
    running = running_release(machine)
    if not earlier or earlier == running or not change.reboots or not change.before["driver"].get("worked"):
        return "", change
    host = session.observe()
    said = f"The host worked on kernel {earlier}, and now runs {running}."
    is_to_blame = is_unusable(host) or lost_modules(machine, change)
    if not (is_to_blame or change.has_changed_kernel):
        return "", change
    if next_release(machine) != earlier and (why := why_cannot_choose(machine, earlier)):
        return f"{said} gpu_rollback cannot boot {earlier}. {why}", change
    if not is_to_blame:
        return f"{said} gpu_rollback boots {earlier} again.", change
    try:
        if (upcoming := next_release(machine)) != earlier and can_fall_back(session, host, earlier):
            make_default(machine, earlier, GIVEN_UP)
            session.steps.append(default_step(earlier, upcoming))
    except GpufleetError as error:
        said = f"{said} {error}"
    if next_release(machine) == earlier:
        said = f"{said} {earlier} is the default again."
    return f"{said} gpu_rollback with gpu_allow_reboot boots it.", change.with_kernel_changed()


def keep_proved_kernel(session: Session) -> None:
    """Somebody has mended the host on the kernel that had failed, so the next boot need not leave it."""
    running, pin = running_release(session.machine), read_pin(session.machine)
    if pin and pin.cause == GIVEN_UP and pin.passed_over == running:
        make_default(session.machine, running)
        session.steps.append(default_step(running, pin.release))
