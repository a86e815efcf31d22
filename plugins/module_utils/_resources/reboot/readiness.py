"""What stands in the way of a reboot besides jobs: a next boot that would not work, and other work on the host."""

from __future__ import annotations

from ..._host.kernels import next_release
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.other_work import inhibitors, package_work
from ..._host.session import Session
from ..driver.model.actions import Build, Transact
from ..kernel.readiness import kernel_problems, next_boot_problems, unjudged_modules
from ..kernel.resource import RESOURCE as DEFAULT_KERNEL
from ..updates.model import RESOURCE as UPDATES


def plan_readiness(session: Session, host: Host, coming: Plan) -> Plan:
    """What the coming steps will change is left out. With none left, just before the reboot, all of it is asked."""
    machine, resources = session.machine, {step.resource for step in coming.steps}
    changes_driver = any(isinstance(step.action, (Transact, Build)) for step in coming.steps)
    problems: tuple[str, ...] = ()
    if not resources & {UPDATES, DEFAULT_KERNEL}:
        problems = (
            kernel_problems(machine, next_release(machine)) if changes_driver else next_boot_problems(session, host)
        )
    # Our own transaction waits for the lock.
    work = inhibitors(machine) + ([] if changes_driver or UPDATES in resources else package_work(machine))
    return Plan(
        refusals=problems,
        deferrals=(f"The host must reboot, but {'; '.join(work)}.",) if work else (),
        warnings=unjudged_modules(machine),
    )
