"""The one reboot of a change."""

from __future__ import annotations

from ..._host.model.errors import Deferred
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..base import Resource
from ..driver.survey import next_boot_problems
from .plan import plan_reboot


class Reboot(Resource):
    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not (coming.reboots and self.consent.reboot):
            return Plan()
        # A new driver is checked when it is installed.
        new_driver = any(step.resource == "driver" for step in coming.steps)
        return plan_reboot(host, coming.reboots) + Plan(
            refusals=() if new_driver else next_boot_problems(session, host)
        )

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        """The last look for jobs and the order are one step, with nothing that can take time between them."""
        session.scratch.close()
        if busy := session.observe().busy_reasons():
            raise Deferred(f"The host was not rebooted, since {'; '.join(busy)}.")
        session.machine.run(["shutdown", "-r", "now", "Rebooting for a change to the GPUs (gpufleet.nvidia)"]).check()
        session.steps += plan.steps
