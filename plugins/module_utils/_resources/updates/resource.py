"""A maintenance's package updates, and its wish for a reboot. No other run has any."""

from __future__ import annotations

from dataclasses import replace

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RebootNeed
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import prefixed, value_of
from ..base import ALWAYS, Asked, Resource
from ..driver.model.wanted import WantedDriver, parse_driver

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
        # Updates come once in a turn. Those that are published in the meantime are for the next.
        self._are_made, self._has_rebooted = type(self).__name__ in asked.progress.applied, asked.progress.has_rebooted
        self._declared, self._freezes_toolkit = declared, asked.freezes_toolkit
        self._had_reboot = asked.progress.had_reboot

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        from ..._packages.repositories import Repositories
        from ..driver.planning import next_boot_problems
        from ..driver.system.system import read_system
        from .model import KERNEL
        from .owed import owed_reboots
        from .planning import plan_from_repositories

        machine, declared, plan = session.machine, self._declared, Plan()
        if self.always and not (self.consent.reboot or self._has_rebooted):
            raise Refused("gpu_maintain_reboot is always. To permit the reboot, set gpu_allow_reboot: true.")
        if not (self._are_made or self._has_rebooted):
            system = read_system(machine)
            # With a state, the parser returns the proxy and the lock's timeout.
            wanted = parse_driver({**prefixed(declared, "driver_"), "state": "present"}) or WantedDriver()
            self._repositories = session.scratch.enter_context(Repositories(machine, system.distribution, wanted))
            freezes_toolkit, may_reboot = self._freezes_toolkit, self.consent.reboot
            plan = plan_from_repositories(
                host, system, self._repositories, self.scope, freezes_toolkit=freezes_toolkit, may_reboot=may_reboot
            )
        owed = owed_reboots(machine, host)
        had_one = self._had_reboot and not value_of(declared, "retry_reboot")
        if self.always and not (self._has_rebooted or had_one):
            owed += (ASKED_FOR,)
        gets_module = any(step.target == KERNEL for step in plan.steps)
        if (owed or plan.reboots) and not gets_module and (problems := next_boot_problems(session, host)):
            why = f"The host is not rebooted. {' '.join(problems)}"
            return replace(plan, reboots=()) + Plan(shortfalls=(why,))
        # A kernel that is about to come takes the place of one that waits.
        is_overtaken = any(each.key.startswith("kernel") for each in plan.reboots)
        return plan + Plan(reboots=tuple(each for each in owed if not (is_overtaken and each.key.startswith("kernel"))))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import Updating

        Updating(session, host, self._repositories).take(plan)
        self._are_made = True
