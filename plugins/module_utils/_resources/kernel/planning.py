"""Plans which kernel is the default. Nothing here writes."""

from __future__ import annotations

from ..._host.boot_default import why_cannot_choose
from ..._host.kernels import next_release, running_release
from ..._host.model.host import Host
from ..._host.model.plan import HarmlessStep, Plan
from ..._host.session import Session
from ..updates.model import KERNEL
from .readiness import boot_problems, kernel_problems, next_boot_problems
from .resource import RESOURCE, kernel_reboot


def default_step(release: str, instead_of: str) -> HarmlessStep:
    """It only takes a boot that would fail off the host, so it needs no drain and no canary."""
    return HarmlessStep(RESOURCE, "host", f"make {release} the default, in place of {instead_of}", action=release)


def can_fall_back(session: Session, host: Host, release: str) -> bool:
    return not (why_cannot_choose(session.machine, release) or boot_problems(session, host, release))


def plan_going_back(session: Session, host: Host, release: str, coming: Plan) -> Plan:
    machine, upcoming = session.machine, next_release(session.machine)
    reboots = (kernel_reboot(release, staged=upcoming == release),) * (running_release(machine) != release)
    if upcoming == release:
        return Plan(reboots=reboots)
    if why := why_cannot_choose(machine, release):
        return Plan(refusals=(f"The host cannot go back to kernel {release}. {why}",))
    # A driver that is about to come back is judged just before the reboot.
    has_driver_steps = any(step.resource == "driver" for step in coming.steps)
    if problems := kernel_problems(machine, release) if has_driver_steps else boot_problems(session, host, release):
        return Plan(refusals=(f"The host cannot go back to kernel {release}.", *problems))
    return Plan((default_step(release, upcoming),), reboots)


def plan_staying(session: Session, host: Host, coming: Plan) -> Plan:
    """If the next kernel would not work, and no step is going to mend it."""
    if any(step.target == KERNEL for step in coming.steps) or not must_stay(session, host):
        return Plan()
    return Plan((default_step(running_release(session.machine), next_release(session.machine)),))


def must_stay(session: Session, host: Host) -> bool:
    """The next kernel would not work, and the running one can take its place."""
    running = running_release(session.machine)
    is_broken = next_release(session.machine) != running and bool(next_boot_problems(session, host))
    return is_broken and can_fall_back(session, host, running)
