"""The one reboot of a change."""

from __future__ import annotations

from ..._host.kernels import next_release, running_release
from ..._host.model.errors import Deferred
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..base import ALWAYS, MAY_REBOOT, Asked, Resource
from ..driver.model.actions import Build, Transact
from ..mig.plan.steps import entries_by_gpu
from ..mig.resource import wanted_layout
from .plan import plan_reboot, plan_side_effects


class Reboot(Resource):
    verbs, tag = MAY_REBOOT, ALWAYS

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.layout = wanted_layout(asked)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not (coming.reboots and self.consent.reboot):
            return Plan()
        plan = plan_reboot(host, coming.reboots)
        # A new driver or kernel is checked when it is installed.
        if not any(isinstance(step.action, (Transact, Build)) or step.resource == "updates" for step in coming.steps):
            from ..driver.planning import next_boot_problems

            plan += Plan(refusals=next_boot_problems(session, host))
        laid_out = {
            gpu.pci_address: bool(entry.counts or entry.placed)
            for gpu, entry in entries_by_gpu(host, self.layout)
            if entry.counts is not None or not entry.enabled
        }
        kernels = list(dict.fromkeys((running_release(session.machine), next_release(session.machine))))
        return plan + plan_side_effects(host, coming, laid_out, kernels)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        """The last look for jobs and the order are one step, with nothing that can take time between them."""
        session.scratch.close()
        if busy := session.observe().busy_reasons():
            raise Deferred(f"The host was not rebooted, since {'; '.join(busy)}.")
        session.machine.run(["shutdown", "-r", "now", "Rebooting for a change to the GPUs (gpufleet.nvidia)"]).check()
        session.steps += plan.steps
