"""The canaries that the operator has chosen, and the soaks that earlier runs have left on their hosts. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from ...module_utils._engine.protocol import HostPlan, Soak
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.prose import name_some

Plans = Mapping[str, HostPlan]
# After that, the canary's verdict is too old to go by.
_PROOF_LASTS = 7 * 86_400


@dataclass
class EarlierSoaks:
    # The kinds of change that need no canary, since one has soaked them.
    proven: set[str] = field(default_factory=set)
    # The kinds for which each host has yet to end its soak.
    owed: dict[str, list[str]] = field(default_factory=dict)


def is_chosen(plan: HostPlan) -> bool:
    return plan.get("limits", {}).get("canary", False)


def without_void_choices(plans: Plans, *, is_aimed: bool) -> Plans:
    """A host without GPUs tries nothing. To choose the whole fleet is to choose none, and must not skip the soak."""
    able = [name for name, plan in plans.items() if plan["status"] != Status.SKIPPED]
    kept = set(able) if is_aimed or not all(is_chosen(plans[name]) for name in able) else set()
    return {
        name: {**plan, "limits": {**plan["limits"], "canary": False}} if is_chosen(plan) and name not in kept else plan
        for name, plan in plans.items()
    }


def not_passed(canaries: Collection[str]) -> str:
    return (
        f"The canary {name_some(canaries)} has not passed, so no other host makes its change. See to that first, or "
        "leave it out with --limit."
    )


def earlier_soaks(plans: Plans, work: Plans, through: Collection[str], verb: Verb, now: float) -> EarlierSoaks:
    """`through` are the hosts that have nothing left to do."""
    found, soaks = EarlierSoaks(), {name: plan["soak"] for name, plan in plans.items() if "soak" in plan}
    covered: dict[str, set[str]] = {}
    for name, soak in soaks.items():
        followers = {each for each, plan in work.items() if each != name and _follows(plan, soak)}
        if not soak["passed"]:
            # That a sick host cannot be cured says nothing of the others.
            if followers and (name in through or verb is not Verb.REPAIR):
                found.owed[name] = soak["kinds"]
        elif name in through and soak["steps"] and now - (soak["since"] or 0) < _PROOF_LASTS:
            for kind in soak["kinds"] * (not plans[name].get("claims")):
                covered.setdefault(kind, set()).update(followers)
    unlike = {
        kind for name, plan in work.items() for kind in plan["turn"]["kinds"] if name not in covered.get(kind, ())
    }
    found.proven = set(covered) - unlike
    return found


def held_back(
    plans: Plans, queued: Collection[str], through: Collection[str], owed: Mapping[str, list[str]], verb: Verb
) -> dict[str, str]:
    """Why each of the `queued` hosts must not start, where the canary that it would wait for cannot go on."""
    chosen = [name for name, plan in plans.items() if is_chosen(plan)]
    able = [name for name in chosen if name in queued or name in through]
    tried = {kind for name in able if name in queued for kind in _kinds(plans[name])}
    stuck = {name: {*_kinds(plans[name])} - tried for name in chosen if name not in able}
    stuck.update({name: {*kinds} for name, kinds in owed.items() if name not in queued and name not in through})
    # Nobody knows what a host would have tried that is lost or held. Others need not wait for it to be undone or cured.
    unknown = [name for name in chosen if not able and not stuck[name] and verb in (Verb.SETUP, Verb.MAINTAIN)]
    by_kinds: dict[tuple[str, ...], str] = {}
    for kinds in {tuple(_kinds(plans[name])) for name in queued if stuck}:
        if canaries := [name for name in stuck if stuck[name].intersection(kinds)] or unknown * bool(kinds):
            by_kinds[kinds] = not_passed(canaries)
    followers = (name for name in queued if not is_chosen(plans[name]) and plans[name]["rollout"] != "first")
    return {name: why for name in followers if (why := by_kinds.get(tuple(_kinds(plans[name]))))}


def _kinds(plan: HostPlan) -> list[str]:
    return plan.get("turn", {}).get("kinds", [])


def _follows(plan: HostPlan, soak: Soak) -> bool:
    """It is to make the change that has soaked. A repair's steps vary with the findings, and are not kept."""
    has_a_step = not soak["steps"] or any(step["summary"] in soak["steps"] for step in plan["steps"])
    return has_a_step and not set(soak["kinds"]).isdisjoint(_kinds(plan))
