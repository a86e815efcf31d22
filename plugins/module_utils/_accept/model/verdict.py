"""What an acceptance has shown of one host, and what that does to its claims."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..._engine.model.claims import Kind, Kinds, after_verdict
from ..._engine.model.hold import Hold, Holds
from ..._host.model.verb import Verb
from .wanted import STAGES


@dataclass(frozen=True)
class Verdict:
    """By their names, the stages that failed and those that ran without a failure."""

    failed: Sequence[str]
    passed: Sequence[str]
    # When the rejection began that the host had as it was examined. A later one is not this run's to end.
    seen: float | None = None


def failed_stages(holds: Holds) -> list[str]:
    """Those that the host has yet to pass."""
    return [str(fault["stage"]) for hold in holds.only({Kind.REJECTION}) for fault in hold.faults]


def with_verdict(holds: Holds, claims: Kinds, verdict: Verdict, now: float) -> Holds:
    is_known = all(hold.since == verdict.seen for hold in holds.only({Kind.REJECTION}))
    earlier = [name for name in failed_stages(holds) if not (is_known and name in verdict.passed)]
    owed = [name for name in STAGES if name in (*earlier, *verdict.failed)]
    left = after_verdict(Verb.ACCEPT, claims, is_fit=not owed)
    if Kind.REJECTION not in left or owed == failed_stages(holds):
        return holds.only(left)
    return holds.adding(
        Hold(f"failed its acceptance: {', '.join(owed)}", "acceptance", now, [{"stage": s} for s in owed])
    )
