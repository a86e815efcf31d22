"""Turns the hosts' plans into a rollout: who changes, in which order, and why the others do not. Pure."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from ...module_utils._change.protocol import HostPlan
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._report.outcomes import concerns, counted, counted_steps
from .._report.prose import name_hosts, natural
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
) -> tuple[Window, Verdicts]:
    """The window, and how each host ends that has work and is not in it.

    `limit` is the value of --limit. `dropped` are the hosts within it that an earlier play has lost, chosen or not.
    """
    round_, verdicts = join_round(plans, now) if verb is Verb.MAINTAIN else (None, {})
    verdicts = {**verdicts, **(_left_alone(plans, limit) if verb is Verb.ROLLBACK else {}), **_twins(plans)}
    unapproved = {
        name: why for name, plan in plans.items() if (why := plan.get("not_approved")) and name not in verdicts
    }
    verdicts.update({name: {"status": Status.REFUSED, "msg": why} for name, why in unapproved.items()})
    # A hold waits for nothing, and no other host stops it.
    holds = {name: Place([]) for name, plan in plans.items() if plan.get("hold") and name not in unapproved}
    work = {
        name: plan
        for name, plan in plans.items()
        if plan["status"] == Status.WOULD_CHANGE and name not in verdicts and name not in holds
    }
    if verb is not Verb.REPAIR and (why := _blockage(plans, work, verdicts, dropped, rollback=verb is Verb.ROLLBACK)):
        verdicts.update({name: {"status": Status.NOT_STARTED, "msg": why} for name in work})
        work = {}
    places = {
        name: Place(turn["kinds"], plan["rollout"] == "first", turn["busy"], _is_risky(plan), turn.get("out", False))
        for name, plan in work.items()
        for turn in [plan["turn"]]
    }
    if verb is Verb.REPAIR:
        # Those that will stay out of service come last, so that they do not use up the window of the others.
        order = sorted(places, key=lambda name: (not places[name].out, work[name]["turn"]["stays_out"]))
        hosts = sum(plan["status"] != Status.SKIPPED for plan in plans.values())
    else:
        order, hosts = _with_canaries_first(places), len(work)
    size = min((_hosts_in(plan["in_effect"]["batch_size"], hosts) for plan in work.values()), default=1)
    left_out = [name for name in order if places[name].out and verb is not Verb.REPAIR]
    places = {**holds, **{name: places[name] for name in order}}
    return Window(size, forks, len(work), places, left_out=left_out, round=round_), verdicts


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
    at_once = min(window.size, window.forks, window.total)
    pace = f", {at_once} at a time" * (window.total > 1)
    yield f"Plan: {len(changing)} of {len(plans)} hosts to change{pace}." + f" The others: {others}." * bool(others)
    if at_once < min(window.size, window.total):
        yield f"  gpu_batch_size allows {window.size} at a time, and Ansible's forks only {window.forks}."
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
    named = re.split(r"[,:\s]+", limit or "")
    is_group = any(word not in ("", "all", "*") and word[0] not in "!&" for word in named)
    troubled = (
        plan["status"] == Status.UNREACHABLE
        or plan.get("rollout") in ("first", "blocks")
        or plan.get("turn", {}).get("undone")
        for plan in plans.values()
    )
    if is_group and not any(troubled):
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


def _blockage(plans: Plans, work: Plans, verdicts: Verdicts, dropped: Collection[str], *, rollback: bool) -> str | None:
    """While a host that an earlier run failed on cannot go on, no other is put at the same risk."""
    stuck = {name for name, plan in plans.items() if plan.get("rollout") == "blocks"}
    stuck |= {
        name for name in verdicts if verdicts[name]["status"] == Status.REFUSED and plans[name]["rollout"] == "first"
    }
    # These have not shown their record, so those that waited for one of them have a note.
    unseen = {*dropped, *(name for name, plan in plans.items() if "rollout" not in plan)}
    for plan in work.values():
        note = plan["turn"]["halt"] or {"hosts": [], "steps": []}
        if rollback or any(step in note["steps"] for step in plan["steps"]):
            stuck |= unseen.intersection(note["hosts"])
    if not stuck:
        return None
    return (
        f"An earlier run left a change unfinished on {_named(sorted(stuck))}, which cannot go on. "
        "Repair or roll back that first, or leave it out with --limit."
    )


def _is_risky(plan: HostPlan) -> bool:
    return any(step["interrupts"] == "host" for step in plan["steps"])


def _hosts_in(share: str, hosts: int) -> int:
    return max(1, hosts * int(share[:-1]) // 100) if share.endswith("%") else int(share)


def _named(names: list[str]) -> str:
    folded = name_hosts(sorted(names, key=natural))
    return folded if folded.count(",") < 3 else f"{', '.join(names[:3])} and {len(names) - 3} more"
