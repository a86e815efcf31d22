"""Says which limit sets a rollout's pace, and what else it will wait for. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from ...module_utils._host.model.values import moment
from .._report.prose import name_some
from .capacity import Tally
from .window import Window

BATCH, FORKS = "gpu_batch_size", "Ansible's forks"


def allowances(window: Window) -> dict[str, int]:
    """How many hosts each limit lets change at a time."""
    changing = {name: place for name, place in window.places.items() if not place.is_through}
    in_service = sum(not place.out for place in changing.values())
    found = {BATCH: min(window.size, window.total - in_service + min(in_service, max(window.room, 0)))}
    if capacity := window.capacity:
        tally = Tally(capacity, window.left_out)
        leaving = [name for name, place in changing.items() if name not in tally.out and not place.stays_in]
        others, domains = window.total - len(leaving), Counter(map(capacity.domains.get, leaving))
        if tally.room is not None:
            found["gpu_max_unavailable"] = others + max(tally.room, 0)
        if capacity.sizes:
            rooms = ((count, tally.room_in(domain)) for domain, count in domains.items())
            found["gpu_domain_batch_size"] = others + sum(
                count if room is None else min(count, max(room, 0)) for count, room in rooms
            )
    return {**found, FORKS: window.forks}


def binding_limit(window: Window) -> str:
    allowed = allowances(window)
    least = min(allowed.values())
    if least >= window.total:
        return "No limit slows the hosts that can start." * bool(window.total)
    binding = " and ".join(name for name, count in allowed.items() if count == least)
    others = ", ".join(f"{name} {count}" for name, count in allowed.items() if least < count < window.total)
    return f"The pace is set by {binding}, at {least} at a time." + f" The others would allow: {others}." * bool(others)


def forks_for_racks(window: Window) -> int:
    """The fewest with which those that wait for their domain always leave a worker for a host of another one."""
    if not (capacity := window.capacity):
        return 0
    tally = Tally(capacity, window.left_out)
    leaving = (name for name, place in window.places.items() if not (place.is_through or place.stays_in))
    domains = Counter(capacity.domains.get(name) for name in leaving if name not in tally.out)
    rooms = ((count, tally.room_in(domain)) for domain, count in domains.items())
    waiting = [0 if room is None else max(count - room, 0) for count, room in rooms]
    return window.total - min(waiting) if len(waiting) > 1 and any(waiting) else 0


def describe_limits(window: Window) -> Iterator[str]:
    """Nothing, where none of the fleet's limits is set."""
    places = window.places
    if (capacity := window.capacity) and window.total:
        yield binding_limit(window)
        if 1 < window.forks < (needed := forks_for_racks(window)):
            yield (
                f"A host that waits for its domain keeps one of Ansible's {window.forks} forks, so a slow host can "
                f"hold up other domains. More forks make that rarer, and {needed} rule it out."
            )
        if out := Tally(capacity, window.left_out).out:
            yield f"Of {len(capacity.domains)} GPU hosts, these count as out of service: {name_some(out)}."
    if chosen := [name for name, place in places.items() if place.chosen and not place.is_through]:
        yield f"{name_some(chosen)}: first, by gpu_canary."
    if owing := [name for name, place in places.items() if place.soaks_for]:
        yield f"{name_some(owing)}: the soak of an earlier run is not over. The others wait for the rest of it."
    soaks = window.soak_seconds and any(window.unproven(place) or place.chosen for place in places.values())
    followers = [place for place in places.values() if not (place.chosen or place.is_through)]
    idle = [name for name in chosen if places[name].stays_out]
    if soaks and idle and any(not place.stays_out for place in followers):
        yield f"{name_some(idle)}: out of service, and so cannot soak. The others start only after a soak."
    if soaks := soaks and window.total > 1 and bool(followers) and not owing:
        yield f"A canary works for {duration(window.soak_seconds)} before the others make its change."
    if deadlines := sorted({place.deadline for place in places.values() if place.deadline is not None}):
        who, left = (
            "No host begins" if len(deadlines) == 1 else "Some hosts do not begin",
            deadlines[0] - window.opened_at,
        )
        yield f"{who} after {moment(deadlines[0])}, which is in {duration(left)}."
        if soaks and deadlines[-1] - window.opened_at <= window.soak_seconds:
            yield "No soak can end by then, so this run changes only canaries. A later one ends their soak."


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{max(seconds, 0):.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    parts = ((hours // 24, "days"),) if hours >= 72 else ((hours, "h"), (minutes, "min"))
    return " ".join(f"{count} {unit}" for count, unit in parts if count)
