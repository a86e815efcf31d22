"""One look at a node in its scheduler, for what never drains: a module, a role and an acceptance."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._host.model.errors import Deferred, GpufleetError, Refused

# In place of the state that a drain is to arrive at. Its stages are `recall` and `confirm`, and they write nothing.
LOOKED_AT = "looked_at"
# The key of a refusal that a look at the scheduler may lift.
NEEDS_LOOK = "needs_drain"


@dataclass(frozen=True)
class Wording:
    """What would interrupt the node's work, and what its caller can do about that."""

    act: str
    advice: str


_OR_STAY = "If it may stay in service, set gpu_drain_method to none."
OF_A_MODULE = Wording(
    "this change",
    "Drain it first with the gpu_drain role. If it is drained or may stay in service, set allow_interrupt.",
)
OF_A_ROLE = Wording("this change", f"Set gpu_drain_method, and drain it first with the gpu_drain role. {_OR_STAY}")
OF_A_REBOOT = Wording("a reboot", OF_A_ROLE.advice)
OF_AN_ACCEPTANCE = Wording("an acceptance", f"Set gpu_drain_method, and hold it first with gpu_hold. {_OR_STAY}")


@dataclass(frozen=True)
class SchedulerLook:
    node: str | None = None
    is_drained: bool = False
    jobs: Sequence[str] = ()
    # Why there is no answer.
    problem: str | None = None

    @staticmethod
    def of(reply: Mapping[str, Any]) -> SchedulerLook:
        """From the reply of the last stage that was taken."""
        if reply.get("failed"):
            return SchedulerLook(problem=reply["msg"])
        return SchedulerLook(reply["node"], reply["drained_by"] is not None, reply["progress"]["jobs"])

    @property
    def is_clear(self) -> bool:
        return self.is_drained and not self.jobs

    def objection(self, wording: Wording) -> GpufleetError:
        harm = f"{wording.act} would interrupt its work"
        if self.problem:
            return Refused(f"The node is not known to be drained, and {harm}. {self.problem} {wording.advice}")
        if not self.is_drained:
            return Refused(f"{self.node} is in service, and {harm}. {wording.advice}")
        more = " and more" * (len(self.jobs) > 5)
        return Deferred(f"{self.node} is drained, but still has {', '.join(self.jobs[:5])}{more}. Run again later.")


NOT_ASKED = SchedulerLook(problem="Its scheduler was not asked.")
