"""The one reboot of a change."""

from __future__ import annotations

from ..._host.kernels import next_release, running_release
from ..._host.model.errors import Deferred
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._variables import Declared
from ..base import ALWAYS, MAY_REBOOT, Asked, Resource
from ..kernel.resource import RESOURCE as DEFAULT_KERNEL
from ..mig.plan.steps import entries_by_gpu
from ..mig.resource import wanted_layout
from .plan import plan_reboot, plan_side_effects


class Reboot(Resource):
    verbs, tag, needs_driver = MAY_REBOOT, ALWAYS, False

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.layout = wanted_layout(asked)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not (coming.reboots and self.consent.reboot):
            return Plan()
        from .readiness import plan_readiness

        plan = plan_reboot(host, coming.reboots) + plan_readiness(session, host, coming)
        laid_out = {
            gpu.pci_address: bool(entry.counts or entry.placed)
            for gpu, entry in entries_by_gpu(host, self.layout)
            if entry.counts is not None or not entry.enabled
        }
        chosen = (str(step.action) for step in coming.steps if step.resource == DEFAULT_KERNEL)
        kernels = list(dict.fromkeys((running_release(session.machine), next(chosen, next_release(session.machine)))))
        return plan + plan_side_effects(host, coming, laid_out, kernels)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from ..kernel.readiness import kernel_problems, unjudged_modules

        running_release(session.machine)
        kernel_problems(session.machine, next_release(session.machine))
        unjudged_modules(session.machine)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        return plan_reboot(host, coming.reboots)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        """The last look for jobs and the order are one step, with nothing that can take time between them."""
        from ..._host.other_work import inhibitors, package_work

        session.scratch.close()
        if busy := [*inhibitors(session.machine), *session.observe().busy_reasons(), *package_work(session.machine)]:
            raise Deferred(f"The host was not rebooted, since {'; '.join(busy)}.")
        session.machine.run(["shutdown", "-r", "now", "Rebooting for a change to the GPUs (gpufleet.nvidia)"]).check()
        session.steps += plan.steps
