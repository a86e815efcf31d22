"""How many GPU hosts may be out of service, for setups, rollbacks, maintenances, repairs and holds alike. Pure."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import Literal

from ...module_utils._engine.model.claims import WORK, Kind
from ...module_utils._engine.protocol import HostPlan, ShownClaim
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import hosts_in
from ...module_utils._host.model.verb import Verb
from ...module_utils._variables import value_of

Plans = Mapping[str, HostPlan]
# How a host that is out counts. One that "leaves_room" never takes the last place, so it only slows a run.
Weight = Literal["leaves_room", "uses_up"]


def weight_of(claims: Collection[ShownClaim], verb: Verb, *, is_drained: bool) -> Weight | None:
    """None for a host that is in service. What a run of the same kind has left out must hold the next one back."""
    kinds = {Kind(claim["kind"]) for claim in claims} - {Kind.OTHERS_DRAIN}
    if verb is Verb.REPAIR and Kind.SICKNESS in kinds and Kind.HOLD not in kinds:
        return "uses_up"
    if kinds - WORK:
        return "leaves_room"
    return "uses_up" if kinds or is_drained else None


def needs_no_place(plan: HostPlan) -> bool:
    """A host that is held, or that the operator holds now, waits for nothing, and no other host stops it."""
    return bool(plan.get("hold")) and not plan.get("is_beyond_repair")


def already_out(plans: Plans, verb: Verb) -> dict[str, Weight]:
    weights = {
        name: weight_of(plan.get("claims", ()), verb, is_drained=_was_drained(plan)) for name, plan in plans.items()
    }
    return {name: weight for name, weight in weights.items() if weight}


def _was_drained(plan: HostPlan) -> bool:
    return plan.get("turn", {}).get("out") or plan.get("may_be_out", False)


def room_in(size: int, out: Collection[Weight]) -> int:
    """How many more hosts may leave service."""
    used_up = sum(weight == "uses_up" for weight in out)
    return max(1, size - (len(out) - used_up)) - used_up


def size_for(plans: Plans, verb: Verb, work: Collection[str], out: Collection[str]) -> int:
    """A repair's work grows with a faulty check, so its share is of all GPU hosts."""
    hosts = len(gpu_hosts(plans) if verb is Verb.REPAIR else {*work, *out})
    return min((hosts_in(plans[name]["in_effect"]["batch_size"], hosts) for name in work), default=1)


def why_holds_exceed(plans: Plans, new: Collection[str], out: Collection[str]) -> str | None:
    hosts, total = len(gpu_hosts(plans)), len({*new, *out})
    sizes = (hosts_in(plans[name].get("batch_size") or value_of({}, "batch_size"), hosts) for name in new)
    if total <= (size := min(sizes, default=total)):
        return None
    return f"gpu_hold would leave {total} of {hosts} GPU hosts out of service, and gpu_batch_size allows {size}."


def refuse_holds(
    why: str | None, new: Collection[str], out: Collection[str], aimed: Callable[[Collection[str]], Collection[str]]
) -> dict[str, str]:
    """Why each of the `new` holds is refused, if they would pass a limit. `aimed` is costly, and so is asked last."""
    if not why or set(new) <= set(out):
        return {}
    unaimed = set(new) - set(aimed(new))
    why += " Name the hosts or their group in --limit, or set gpu_hold for each host by itself in the inventory."
    return {name: why for name in new if name in unaimed} if unaimed - set(out) else {}


def gpu_hosts(plans: Plans) -> list[str]:
    """Those that have been seen to be. A host is held without a look at its GPUs."""
    return [
        name
        for name, plan in plans.items()
        if (plan.get("host") or {}).get("gpus")
        or plan.get("gpus_missing")
        or plan.get("claims")
        or plan["status"] in (Status.WOULD_CHANGE, Status.HELD)
    ]
