"""What the end of a host's turn means, for the report and for the rollout. Pure."""

from __future__ import annotations

from collections.abc import Sequence

from ...module_utils._engine.protocol import AwaitReboot, HostPlan, Outcome, ShownClaim, TurnReply
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import NOTICE, notices
from .budget import Weight, weight_of
from .canaries import not_passed
from .window import Place, Verdict


def is_met(seen: TurnReply) -> bool:
    return seen["status"] in (Status.CHANGED, Status.REBOOT_REQUIRED)


def outcome_of_turn(plan: HostPlan, seen: TurnReply, more_warnings: Sequence[str]) -> Outcome:
    steps, met = seen.get("steps", []), is_met(seen)
    findings = seen.get("findings") or (plan.get("findings", []) if plan["verb"] == Verb.REPAIR else [])
    warnings = [*(plan["variable_warnings"] if met else plan["warnings"]), *seen.get("warnings", ()), *more_warnings]
    if seen.get("drained"):
        warnings.append("The host stays drained, until a later run finds it healthy.")
    return {
        "status": seen["status"],
        "msg": seen["msg"],
        "host": seen.get("host", plan.get("host")),
        "benchmark": seen.get("benchmark"),
        "rolled_back": seen.get("rolled_back"),
        "case": seen.get("case", plan.get("case")),
        "claims": _claims(plan, seen),
        "sick": _last_word(plan, seen).get("sick", False),
        "steps": steps,
        "changed": bool(steps),
        "differences": plan["differences"] if met else [],
        "findings": [*(finding for finding in findings if finding["check"] != NOTICE), *notices(warnings)],
    }


def proved(plan: HostPlan, seen: TurnReply) -> list[str]:
    """The kinds of change that others may now make. A repair's reboot is proved by coming back, cured or not."""
    has_passed = is_met(seen) or _fell_short_as_planned(plan, seen)
    if plan["verb"] == Verb.REPAIR:
        has_passed = _has_gone_down(seen) and seen["status"] in (Status.CHANGED, Status.HELD)
    return list(seen.get("begun") or ()) if has_passed else []


def bars_others(name: str, plan: HostPlan, seen: TurnReply, place: Place) -> Verdict | None:
    """No other host is to take the place of a canary that was chosen, or that has made its change already."""
    is_excused = seen["status"] == Status.OK or is_met(seen) or proved(plan, seen)
    if place.soaks_for or (place.chosen and not is_excused and plan["verb"] != Verb.REPAIR):
        return Verdict(Status.NOT_STARTED, not_passed([name]))
    return None


def can_soak(plan: HostPlan, seen: TurnReply) -> bool:
    return seen["status"] == Status.OK or is_met(seen) or _fell_short_as_planned(plan, seen)


def halts_rollout(plan: HostPlan, seen: TurnReply) -> bool:
    if seen["status"] == Status.NOT_STARTED or plan.get("hold"):
        return False
    if plan["verb"] == Verb.REPAIR:  # That a sick host cannot be cured says nothing of the others.
        return seen["status"] == Status.UNREACHABLE or (seen["status"] == Status.FAILED and _has_gone_down(seen))
    return seen["status"] in (Status.FAILED, Status.UNREACHABLE) or seen.get("unfinished", plan["rollout"] == "first")


def stays_out(plan: HostPlan, seen: TurnReply, *, may_be_out: bool = False) -> Weight | None:
    """How it goes on counting against the budget. `may_be_out`: the turn broke off once it had begun to drain."""
    if plan.get("new_hold") and seen["status"] == Status.HELD:
        return "leaves_room"
    is_drained = may_be_out or seen.get("drained", plan.get("turn", {}).get("out", False))
    return weight_of(_claims(plan, seen), Verb(plan["verb"]), is_drained=is_drained)


def after_rollback(failure: TurnReply, rollback: TurnReply) -> TurnReply:
    """The host has still failed, and is as the rollback left it."""
    undone, merged = rollback["status"] in (Status.CHANGED, Status.OK), failure.copy()
    said = "It was rolled back." if undone else f"The rollback is not complete. {rollback['msg']}"
    for key in ("host", "drained", "claims", "sick"):
        if key in rollback:
            merged[key] = rollback[key]
    merged["steps"] = [*failure["steps"], *rollback.get("steps", ())]
    merged["warnings"] = [*failure["warnings"], *rollback.get("warnings", ())]
    merged.update({"msg": f"{failure['msg']} {said}", "rolled_back": undone})
    return merged


def _fell_short_as_planned(plan: HostPlan, seen: TurnReply) -> bool:
    """It took all of its steps and is healthy, and lacks only updates of which its plan said so."""
    is_through = seen["status"] == Status.REFUSED and not seen.get("unfinished", True)
    return is_through and plan["verb"] == Verb.MAINTAIN and bool(seen["msg"]) and seen["msg"] in plan["msg"]


def _last_word(plan: HostPlan, seen: TurnReply) -> Outcome:
    """On the claims. A turn that ends before the host has answered leaves them as they were planned."""
    return seen if "claims" in seen or is_met(seen) else plan


def _claims(plan: HostPlan, seen: TurnReply) -> list[ShownClaim]:
    return _last_word(plan, seen).get("claims", [])


def _has_gone_down(seen: TurnReply) -> bool:
    is_awaited = seen.get("next", {}).get("kind") == AwaitReboot.__name__
    return is_awaited or any(step["resource"] == "reboot" for step in seen.get("steps", ()))
