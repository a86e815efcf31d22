"""Turns the hosts' plans into a rollout: who changes, in which order, and why the others do not. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from ...module_utils._engine.protocol import HostPlan
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import concerns, counted, counted_steps
from .._report.prose import name_hosts, natural
from . import budget
from .patterns import is_aimed, parts_of
from .rounds import join_round
from .window import Place, Window

Plans = Mapping[str, HostPlan]
Verdicts = dict[str, HostPlan]
_LEFT_ALONE = "Its last change is finished. To undo that, name the host in --limit."


def arrange(
    plans: Plans,
    forks: int,
    *,
    verb: Verb = Verb.SETUP,
    limit: str | None = None,
    now: float = 0,
    dropped: Collection[str] = (),
    own_holds: Callable[[Collection[str]], Collection[str]] = lambda _names: (),
) -> tuple[Window, Verdicts]:
    """The window, and how each host ends that has work and is not in it.

    `limit` is the value of --limit. `dropped` are the hosts within it that an earlier play has lost, chosen or not.
    `own_holds` picks the hosts whose gpu_hold is one of their own inventory variables.
    """
    round_, verdicts = join_round(plans, now) if verb is Verb.MAINTAIN else (None, {})
    verdicts = {**verdicts, **(_left_alone(plans, limit) if verb is Verb.ROLLBACK else {}), **_twins(plans)}
    out = budget.already_out(plans, verb)
    refusals = {name: why for name, plan in plans.items() if (why := plan.get("not_approved")) and name not in verdicts}
    new_holds = [name for name, plan in plans.items() if plan.get("new_hold") and name not in refusals]
    refusals.update({} if is_aimed(limit) else budget.refuse_holds(plans, new_holds, out, own_holds))
    verdicts.update({name: {"status": Status.REFUSED, "msg": why} for name, why in refusals.items()})
    # A hold waits for nothing, and no other host stops it.
    holds = {name: Place([], out=True) for name, plan in plans.items() if plan.get("hold") and name not in refusals}
    out.update({name: "leaves_room" for name in new_holds if name in holds})
    work = {
        name: plan
        for name, plan in plans.items()
        if plan["status"] == Status.WOULD_CHANGE and name not in verdicts and name not in holds
    }
    verdicts.update(_blocked(plans, work, verdicts, dropped, verb))
    places = {
        name: Place(turn["kinds"], plan["rollout"] == "first", turn["busy"], _is_risky(plan), name in out)
        for name, plan in work.items()
        for turn in [plan["turn"]]
        if name not in verdicts
    }
    if verb is Verb.REPAIR:
        # Those that will stay out of service come last, so that they do not use up the window of the others.
        order = sorted(places, key=lambda name: (not places[name].out, work[name]["turn"]["stays_out"]))
    else:
        order = _with_canaries_first(places)
    size, queue = budget.size_for(plans, verb, order, out), {**holds, **{name: places[name] for name in order}}
    return Window(size, forks, len(order), queue, left_out=out, round=round_), verdicts


def _with_canaries_first(places: Mapping[str, Place]) -> list[str]:
    """Each kind's canary goes ahead of the crowd, so that the canaries run side by side."""

    def urgency(name: str) -> tuple[bool, ...]:
        return not places[name].retry, not places[name].out, places[name].busy

    order = sorted(places, key=lambda name: (*urgency(name), not places[name].risky))
    canaries = {kind: name for name in reversed(order) for kind in places[name].kinds}.values()
    return sorted(order, key=lambda name: (*urgency(name), name not in canaries))


def summarize(plans: Plans, window: Window) -> Iterator[str]:
    changing = [name for name in window.places if plans[name]["status"] == Status.WOULD_CHANGE]
    counts = counted(
        "left out earlier" if plan.get("dropped") else plan["status"]
        for name, plan in plans.items()
        if name not in changing
    )
    others = ", ".join(f"{count} {status}" for status, count in counts.items())
    in_service = sum(not place.out for place in window.places.values())
    allowed = min(window.size, window.total - in_service + min(in_service, max(window.room, 0)))
    at_once = min(allowed, window.forks)
    pace = f", {at_once} at a time" * (window.total > 1 and at_once > 0)
    yield f"Plan: {len(changing)} of {len(plans)} hosts to change{pace}." + f" The others: {others}." * bool(others)
    if window.room < min(window.size, in_service):
        room = f"{window.room} more" if window.room > 0 else "no more until one is back"
        out = _named(list(window.left_out))
        yield f"  Out of service already: {out}. gpu_batch_size is {window.size}, which leaves room for {room}."
    if at_once < allowed:
        yield f"  gpu_batch_size allows {allowed} at a time, and Ansible's forks only {window.forks}."
    if retried := [name for name, place in window.places.items() if place.retry]:
        yield f"  {_named(retried)}: first, since an earlier run left a change unfinished. The others wait for that."
    alike = defaultdict(list)
    for name in changing:
        alike[counted_steps(plans[name]["steps"])].append(name)
    for name in changing:
        for finding in concerns(plans[name]):
            alike[finding["message"]].append(name)
    yield from (f"  {_named(names)}: {text}" for text, names in alike.items())


def _left_alone(plans: Plans, limit: str | None) -> Verdicts:
    """A finished change may be an old and a good one. A group means them only if no failure can be what is meant."""
    planned = {
        name: plan
        for name, plan in plans.items()
        if "turn" in plan and plan["status"] not in (Status.OK, Status.SKIPPED)
    }
    named = parts_of(limit)
    troubled = (
        plan["status"] == Status.UNREACHABLE
        or plan.get("rollout") in ("first", "blocks")
        or plan.get("turn", {}).get("undone")
        for plan in plans.values()
    )
    if is_aimed(limit) and not any(troubled):
        return {}
    return {
        name: {"status": Status.SKIPPED, "msg": _LEFT_ALONE, "steps": [], "differences": [], "findings": []}
        for name, plan in planned.items()
        if not (plan["turn"]["open"] or name in named)
    }


def _twins(plans: Plans) -> Verdicts:
    by_boot = defaultdict(list)
    for name, plan in plans.items():
        by_boot[plan.get("turn", {}).get("boot_id") or name].append(name)
    return {
        name: {
            "status": Status.REFUSED,
            "msg": f"{' and '.join(names)} are the same machine. Keep one in the inventory.",
        }
        for names in by_boot.values()
        if len(names) > 1 and any(plans[each]["status"] == Status.WOULD_CHANGE for each in names)
        for name in names
    }


def _blocked(plans: Plans, work: Plans, verdicts: Verdicts, dropped: Collection[str], verb: Verb) -> Verdicts:
    """While a host that an earlier run failed on cannot go on, no other is put at the same risk."""
    # These have not shown their record, so those that waited for one of them have a note.
    unseen = {*dropped, *(name for name, plan in plans.items() if _is_unseen(plan))}
    stuck = {name for plan in work.values() for name in unseen.intersection(_waited_for(plan, verb))}
    if verb is Verb.REPAIR:
        work = {name: plan for name, plan in work.items() if plan["turn"]["kinds"]}
        why = "An earlier repair lost {}, so no other host is rebooted. Bring that back first"
    else:
        refused = (name for name, verdict in verdicts.items() if verdict["status"] == Status.REFUSED)
        stuck |= {name for name in refused if plans[name].get("rollout") == "first"}
        stuck |= {name for name, plan in plans.items() if plan.get("rollout") == "blocks"}
        why = "An earlier run left a change unfinished on {}, which cannot go on. Finish or roll back that first"
    if not stuck:
        return {}
    why = f"{why.format(_named(sorted(stuck)))}, or leave it out with --limit."
    return {name: {"status": Status.NOT_STARTED, "msg": why} for name in work}


def _is_unseen(plan: HostPlan) -> bool:
    return "rollout" not in plan or ("turn" not in plan and plan["status"] in (Status.FAILED, Status.REFUSED))


def _waited_for(plan: HostPlan, verb: Verb) -> list[str]:
    """In an earlier run, to make the change that it is to make now. A repair's steps vary with the findings."""
    if not (note := plan["turn"]["halt"]):
        return []
    if verb is Verb.REPAIR:
        return note["hosts"] * any(step["resource"] == "repair" for step in note["steps"])
    return note["hosts"] * (verb is Verb.ROLLBACK or any(step in note["steps"] for step in plan["steps"]))


def _is_risky(plan: HostPlan) -> bool:
    return any(step["interrupts"] == "host" for step in plan["steps"])


def _named(names: list[str]) -> str:
    folded = name_hosts(sorted(names, key=natural))
    return folded if folded.count(",") < 3 else f"{', '.join(names[:3])} and {len(names) - 3} more"
