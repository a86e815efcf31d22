"""A maintenance's package updates, and its wish for a reboot. No other run has any."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RebootNeed
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import prefixed, value_of
from ..base import ALWAYS, Asked, Resource
from ..driver.model.wanted import WantedDriver, parse_driver

if TYPE_CHECKING:
    from ..._packages.model import Withheld
    from .model import Update, WantedUpdates

_KERNEL_PART = "Updates: the kernel"
ASKED_FOR = RebootNeed("always", "the maintenance", staged=True)


class Updates(Resource):
    verbs, tag, takes_time = (Verb.MAINTAIN,), ALWAYS, True

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        declared = asked.declared
        self.scope, self.always = (
            value_of(declared, "maintain_upgrade"),
            value_of(declared, "maintain_reboot") == "always",
        )
        self.kernel: str | None = value_of(declared, "maintain_kernel")
        self._has_scheduler: bool = value_of(declared, "maintain_scheduler")
        # Updates come once in a turn. Those that are published in the meantime are for the next.
        self._are_made, self._has_rebooted = type(self).__name__ in asked.progress.applied, asked.progress.has_rebooted
        self._has_had_kernel = _KERNEL_PART in asked.progress.applied
        self._declared, self._freezes_toolkit = declared, asked.freezes_toolkit
        self._had_reboot, self._read_frozen = asked.progress.had_reboot, asked.read_frozen
        # What the latest plan leaves out, if it has asked the repositories for updates.
        self.left: tuple[Withheld, ...] | None = None

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if self.always and not (self.consent.reboot or self._has_rebooted):
            raise Refused("gpu_maintain_reboot is always. To permit the reboot, set gpu_allow_reboot: true.")
        plan = self._plan_packages(session, host)
        if plan.refusals:
            return plan
        return self._with_reboots(session, host, plan + self._plan_unbooted(session, plan))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import Updating

        updating = Updating(session, host, self._repositories, self._wanted(session))
        try:
            updating.take(plan, _update_of(plan))
        finally:
            updating.keep_broken_kernel_out()
        self._are_made = self.first_part(plan) is None

    def first_part(self, plan: Plan) -> str | None:
        update = _update_of(plan)
        return _KERNEL_PART if update.begins_with_kernel and update.upgrade else None

    def _wanted(self, session: Session) -> WantedUpdates:
        from .model import WantedUpdates

        frozen = self._read_frozen(session)
        return WantedUpdates(
            self.scope, self.kernel, self._has_scheduler, self._freezes_toolkit, self.always, self.consent, frozen
        )

    def _plan_packages(self, session: Session, host: Host) -> Plan:
        from ..._packages.repositories import Repositories
        from ..driver.system.system import read_system
        from .left import plan_left, still_left
        from .planning import Planning

        machine = session.machine
        if self._are_made or self._has_rebooted:
            return plan_left(still_left(machine) if self.scope != "none" else ())
        system = read_system(machine)
        # With a state, the parser returns the proxy and the lock's timeout.
        access = parse_driver({**prefixed(self._declared, "driver_"), "state": "present"}) or WantedDriver()
        self._repositories = session.scratch.enter_context(Repositories(machine, system.distribution, access))
        planning = Planning(host, system, self._repositories, self._wanted(session))
        plan = planning.plan(has_had_kernel=self._has_had_kernel)
        self.left = planning.left if self.scope != "none" else None
        return plan

    def _plan_unbooted(self, session: Session, plan: Plan) -> Plan:
        """A kernel that is on the host, or was named, and that the next boot will not start."""
        from ..._host.kernels import next_release
        from .left import unbooted_kernel

        update = _update_of(plan)
        if update.kernel or update.default:
            return Plan()
        if self.kernel:
            is_next = next_release(session.machine) == self.kernel
            return Plan(shortfalls=() if is_next else (f"The host will not boot gpu_maintain_kernel, {self.kernel}.",))
        said = tuple(filter(None, [unbooted_kernel(session.machine)]))
        return Plan(warnings=said) if self.scope == "none" else Plan(shortfalls=said)

    def _with_reboots(self, session: Session, host: Host, plan: Plan) -> Plan:
        from ..._host.kernels import next_release, running_release
        from ..kernel.planning import must_stay
        from ..kernel.readiness import next_boot_problems
        from .model import KERNEL
        from .owed import owed_reboots
        from .plan import kernel_reboot

        machine, update = session.machine, _update_of(plan)
        owed, running, upcoming = owed_reboots(machine, host), running_release(machine), next_release(machine)
        if self.kernel == upcoming != running:  # It may be an earlier one.
            owed = tuple(dict.fromkeys((kernel_reboot(upcoming, staged=True), *owed)))
        had_one = self._had_reboot and not value_of(self._declared, "retry_reboot")
        if self.always and not (self._has_rebooted or had_one):
            owed += (ASKED_FOR,)
        if (owed or plan.reboots) and self.kernel and not update.default and upcoming not in (self.kernel, running):
            why = f"The host is not rebooted, since that would start kernel {upcoming}."
            return replace(plan, reboots=()) + Plan(shortfalls=(why,))
        gets_module = any(step.target == KERNEL for step in plan.steps)
        if not gets_module and must_stay(session, host):  # The running kernel is about to be made the default.
            owed = tuple(each for each in owed if not each.key.startswith("kernel"))
        elif (owed or plan.reboots) and not gets_module and (problems := next_boot_problems(session, host)):
            why = f"The host is not rebooted. {' '.join(problems)}"
            return replace(plan, reboots=()) + Plan(shortfalls=(why,))
        # A kernel that is about to come takes the place of one that waits.
        is_overtaken = update.default or any(each.key.startswith("kernel") for each in plan.reboots)
        return plan + Plan(reboots=tuple(each for each in owed if not (is_overtaken and each.key.startswith("kernel"))))


def _update_of(plan: Plan) -> Update:
    from .model import Update

    return next((step.action for step in plan.steps if isinstance(step.action, Update)), Update(None))
