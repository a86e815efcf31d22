"""Which kernel boots next. A rollback goes back to the one that worked, and a maintenance keeps a broken one out."""

from __future__ import annotations

from ..._host.kernels import next_release, running_release
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RebootNeed, Step
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..base import ALWAYS, Asked, Resource
from ..model import State

RESOURCE = "kernel"


def kernel_to_restore(asked: Asked) -> str | None:
    """It goes with the tag `driver`. A maintenance that is undone at once has no tags."""
    snapshot = asked.to_restore("driver") if asked.tags else asked.snapshot
    return snapshot.before.get("kernel") if snapshot and snapshot.has(RESOURCE) else None


def kernel_reboot(release: str, *, staged: bool) -> RebootNeed:
    return RebootNeed(f"kernel {release}", f"kernel {release}", staged)


class DefaultKernel(Resource):
    verbs, tag = (Verb.MAINTAIN, Verb.ROLLBACK), ALWAYS

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._earlier, self._maintains = kernel_to_restore(asked), asked.verb is Verb.MAINTAIN

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        from .planning import plan_going_back, plan_staying

        if self._earlier:
            return plan_going_back(session, host, self._earlier, coming)
        is_other = self._maintains and next_release(session.machine) != running_release(session.machine)
        return plan_staying(session, host, coming) if is_other else Plan()

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from ..._host.boot_default import GIVEN_UP, UNREADY, make_default

        make_default(session.machine, str(plan.steps[0].action), UNREADY if self._maintains else GIVEN_UP)
        session.steps += plan.steps

    def calls_for_tasks(self, plan: Plan) -> bool:
        return bool(plan.reboots)

    def waits_for_reboot(self, host: Host, step: Step) -> bool:
        return False

    def snapshot(self, session: Session, host: Host) -> State:
        return {"kernel": running_release(session.machine)}
