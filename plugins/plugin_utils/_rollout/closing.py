"""What the end of a host's turn means, for the report and for the rollout. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._change.protocol import HostPlan, Outcome, TurnReply
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import NOTICE, notices


def is_met(seen: TurnReply) -> bool:
    return seen["status"] in (Status.CHANGED, Status.REBOOT_REQUIRED)


def outcome_of_turn(plan: HostPlan, seen: TurnReply, more_warnings: Sequence[str]) -> Outcome:
    steps, met = seen.get("steps", []), is_met(seen)
    findings = seen.get("findings") or (plan.get("findings", []) if plan["verb"] == Verb.REPAIR else [])
    warnings = [*(plan["lasting"] if met else plan["warnings"]), *seen.get("warnings", ()), *more_warnings]
    if seen.get("drained"):
        warnings.append("The host stays drained, until a later run finds it healthy.")
    return {
        "status": seen["status"],
        "msg": seen["msg"],
        "host": seen.get("host", plan.get("host")),
        "benchmark": seen.get("benchmark"),
        "rolled_back": seen.get("rolled_back"),
        "case": seen.get("case", plan.get("case")),
        "steps": steps,
        "changed": bool(steps),
        "differences": plan["differences"] if met else [],
        "findings": [*(finding for finding in findings if finding["check"] != NOTICE), *notices(warnings)],
    }


def halts_rollout(plan: HostPlan, seen: TurnReply) -> bool:
    if seen["status"] == Status.NOT_STARTED or plan["verb"] == Verb.REPAIR or plan.get("hold"):
        return False
    return seen["status"] in (Status.FAILED, Status.UNREACHABLE) or seen.get("unfinished", plan["rollout"] == "first")


def stays_out(plan: HostPlan, seen: TurnReply) -> bool:
    """It goes on using up the window."""
    if plan["verb"] == Verb.REPAIR:
        # One that was held before is not this run's doing, and one that was lost may be out of service.
        return not plan.get("turn", {}).get("out", True) and bool(seen.get("held") or seen.get("drained"))
    return seen["status"] == Status.DEFERRED and bool(seen.get("drained"))


def after_rollback(failure: TurnReply, rollback: TurnReply) -> TurnReply:
    """The host has still failed, and is as the rollback left it."""
    undone, merged = rollback["status"] in (Status.CHANGED, Status.OK), failure.copy()
    said = "It was rolled back." if undone else f"The rollback is not complete. {rollback['msg']}"
    for key in ("host", "drained"):
        if key in rollback:
            merged[key] = rollback[key]
    merged["steps"] = [*failure["steps"], *rollback.get("steps", ())]
    merged["warnings"] = [*failure["warnings"], *rollback.get("warnings", ())]
    merged.update({"msg": f"{failure['msg']} {said}", "rolled_back": undone})
    return merged
