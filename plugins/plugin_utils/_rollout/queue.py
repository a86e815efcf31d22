"""Turns the hosts' plans into a rollout: who changes, in which order, and why the others do not. Pure."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping

from ...module_utils._engine.model.claims import Kind
from ...module_utils._engine.protocol import HostPlan
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import concerns, counted, counted_steps
from .._report.prose import name_hosts, natural
from . import budget, canaries, capacity, pace
from .capacity import Capacity, Fleet, Tally
from .census import uncounted
from .limits import is_late, is_left_waiting, too_late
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
    fleet: Fleet | None = None,
) -> tuple[Window, Verdicts]:
    """The window, and how each host ends that has work and is not in it.

    `limit` is the value of --limit. `dropped` are the hosts within it that an earlier play has lost, chosen or not.
    `own_holds` picks the hosts whose gpu_hold is one of their own inventory variables.
    """
    plans = canaries.without_void_choices(plans, is_aimed=is_aimed(limit))
    round_, verdicts = join_round(plans, now) if verb is Verb.MAINTAIN else (None, {})
    through, fleet = {*verdicts}, fleet or Fleet()
    verdicts = {**verdicts, **(_left_alone(plans, limit) if verb is Verb.ROLLBACK else {}), **_twins(plans)}
    out = budget.already_out(plans, verb)
    refusals = {name: why for name, plan in plans.items() if (why := plan.get("not_approved")) and name not in verdicts}
    new_holds = [name for name, plan in plans.items() if plan.get("new_hold") and name not in refusals]
    room = capacity.capacity_of(plans, fleet, out, now)
    if new_holds and not is_aimed(limit):
        why = budget.why_holds_exceed(plans, new_holds, out) or capacity.why_holds_exceed(room, new_holds, out)
        refusals.update(budget.refuse_holds(why, new_holds, out, own_holds))
    verdicts.update({name: {"status": Status.REFUSED, "msg": why} for name, why in refusals.items()})
    held = (name for name, plan in plans.items() if budget.needs_no_place(plan))
    holds = {name: Place([], out=True) for name in held if name not in refusals}
    out.update({name: "leaves_room" for name in new_holds if name in holds})
    work = {
        name: plan
        for name, plan in plans.items()
        if plan["status"] == Status.WOULD_CHANGE and name not in verdicts and name not in holds
    }
    late = {name: plan for name, plan in work.items() if is_late(plan, now)}
    verdicts.update({name: _deferred(plan) for name, plan in late.items()})
    verdicts = {**_blocked(plans, work, verdicts, dropped, verb), **verdicts}
    taken = {fleet.host_of(node) for node in fleet.nodes if node.is_out and not node.may_be_ours}
    places = {name: _place_of(plan, name in out, name in taken) for name, plan in work.items() if name not in verdicts}
    verdicts.update(_beyond_limits(places, room, out, fleet))
    places = {name: place for name, place in places.items() if name not in verdicts}

    ended = ((name, verdicts.get(name, plan)["status"]) for name, plan in plans.items())
    through |= {name for name, status in ended if status in (Status.OK, Status.REBOOT_REQUIRED, Status.SKIPPED)}
    seconds = max((plan.get("limits", {}).get("soak_seconds", 0) for plan in plans.values()), default=0)
    soaks = canaries.earlier_soaks(plans if seconds else {}, {name: work[name] for name in places}, through, verb, now)
    for name, why in canaries.held_back(plans, places, through, soaks.owed, verb).items():
        verdicts[name] = {"status": Status.NOT_STARTED, "msg": why}
        del places[name]
    for name in soaks.owed.keys() & places.keys():
        places[name].soaks_for = soaks.owed[name]
    soaking = {
        name: Place([], chosen=canaries.is_chosen(plans[name]), soaks_for=kinds, is_through=True)
        for name, kinds in soaks.owed.items()
        if name in through and places
    }
    given_back = {name: Place([], out=True, is_through=True) for name, plan in late.items() if is_left_waiting(plan)}
    verdicts = {name: verdict for name, verdict in verdicts.items() if name not in given_back}

    size = budget.size_for(plans, verb, places, out)
    window = Window(size, forks, len(places), {}, proven=sorted(soaks.proven), left_out=out, round=round_)
    window.capacity, window.soak_seconds, window.opened_at = room, seconds, now
    queued = {name: places[name] for name in _in_order(places, work, window, verb)}
    window.places = {**holds, **given_back, **soaking, **queued}
    return window, verdicts


def _place_of(plan: HostPlan, is_out: bool, is_taken: bool) -> Place:
    turn = plan["turn"]
    place = Place(turn["kinds"], plan["rollout"] == "first", turn["busy"], _is_risky(plan), is_out)
    place.chosen, place.deadline = canaries.is_chosen(plan), plan.get("limits", {}).get("deadline")
    place.stays_out = is_taken or any(claim["kind"] == Kind.OPERATORS_DRAIN for claim in plan.get("claims", ()))
    disturbs = (step["interrupts"] != "nothing" or step["resource"] in ("drain", "hold") for step in plan["steps"])
    place.stays_in = not (place.kinds or is_out or any(disturbs))
    return place


def _deferred(plan: HostPlan) -> HostPlan:
    return {"status": Status.DEFERRED, "msg": too_late(plan["limits"]["deadline"])}


def _beyond_limits(places: Mapping[str, Place], room: Capacity | None, out: Collection[str], fleet: Fleet) -> Verdicts:
    """The hosts that could never start."""
    verdicts: Verdicts = {}
    if room is None:
        return verdicts
    returning = {name for name, place in places.items() if not place.stays_out}
    tally, said = Tally(room, (name for name in out if name not in returning)), dict[object, str]()
    for name in (name for name, place in places.items() if not (name in out or place.stays_in)):
        if name in fleet.problems:
            verdicts[name] = {"status": Status.REFUSED, "msg": uncounted(fleet.problems[name])}
        elif not tally.fits(name):
            if (domain := room.domains.get(name)) not in said:
                said[domain] = tally.why_full(name)
            verdicts[name] = {"status": Status.REFUSED, "msg": f"It could never start, since {said[domain]}"}
    return verdicts


def _in_order(places: Mapping[str, Place], work: Plans, window: Window, verb: Verb) -> list[str]:
    """Workers go to the hosts in this order, so none comes before a host that it must wait for."""
    names = capacity.spread(places, window.capacity)
    if verb is Verb.REPAIR:
        # Those that will stay out of service come last, so that they do not use up the window of the others.
        order = sorted(names, key=lambda name: (not places[name].out, work[name]["turn"]["stays_out"]))
    else:
        order = _with_canaries_first({name: places[name] for name in names}, soaks=bool(window.soak_seconds))
    tally = window.capacity and Tally(window.capacity, window.left_out)
    chosen = (name for name, place in places.items() if place.chosen and not place.out)
    if any(window.room <= 0 or (tally and not tally.fits(name)) for name in chosen):
        for place in places.values():
            place.early = place.out and not place.stays_out

    def rank(name: str) -> tuple[bool, ...]:
        return not places[name].retry, not places[name].early, not places[name].chosen, not places[name].soaks_for

    return sorted(order, key=rank)


def _with_canaries_first(places: Mapping[str, Place], *, soaks: bool) -> list[str]:
    """Each kind's canary goes ahead of the crowd, so that the canaries run side by side. One that soaks needs jobs."""

    def urgency(name: str) -> tuple[bool, ...]:
        return not places[name].retry, soaks and places[name].stays_out, not places[name].out, places[name].busy

    order = sorted(places, key=lambda name: (*urgency(name), not places[name].risky))
    first = {*{kind: name for name in reversed(order) for kind in places[name].kinds}.values()}
    return sorted(order, key=lambda name: (*urgency(name), name not in first))


def summarize(plans: Plans, window: Window) -> Iterator[str]:
    with_work = [name for name in window.places if plans[name]["status"] == Status.WOULD_CHANGE]
    changing = [name for name in with_work if not window.places[name].is_through]
    counts = counted(
        "left out earlier" if plan.get("dropped") else plan["status"]
        for name, plan in plans.items()
        if name not in window.places or plan["status"] != Status.WOULD_CHANGE
    )
    others = ", ".join(f"{count} {status}" for status, count in counts.items())
    in_service = sum(not (place.out or place.is_through) for place in window.places.values())
    allowances = pace.allowances(window)
    allowed, at_once = allowances[pace.BATCH], min(allowances.values())
    speed = f", {at_once} at a time" * (window.total > 1 and at_once > 0)
    yield f"Plan: {len(changing)} of {len(plans)} hosts to change{speed}." + f" The others: {others}." * bool(others)
    if window.room < min(window.size, in_service):
        room = f"{window.room} more" if window.room > 0 else "no more until one is back"
        out = _named(list(window.left_out))
        yield f"  Out of service already: {out}. gpu_batch_size is {window.size}, which leaves room for {room}."
    if at_once < allowed and not window.capacity:
        yield f"  gpu_batch_size allows {allowed} at a time, and Ansible's forks only {window.forks}."
    yield from (f"  {line}" for line in pace.describe_limits(window))
    if given_back := [name for name in with_work if window.places[name].is_through]:
        yield f"  {_named(given_back)}: left draining by an earlier run, and given back, since gpu_deadline has passed."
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
        ended = (name for name, verdict in verdicts.items() if verdict["status"] in (Status.REFUSED, Status.DEFERRED))
        stuck |= {name for name in ended if plans[name].get("rollout") == "first"}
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
