"""The MIG solver: where instances go, so that the least is destroyed.

A GPU has at most a few hundred arrangements of one set of instances, so all are scored and the best is taken.
"""

from __future__ import annotations

import functools
import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ...._host.model.gpu import MigProfile, Sizes, Slot

# Weights against a compute instance's 1. No number of the lesser outweighs one of the greater.
_INSTANCE, _BUSY_INSTANCE = 100, 10_000


@dataclass(frozen=True)
class Occupant:
    """An instance that exists."""

    slot: Slot
    busy: bool = False
    # The sizes of those of its compute instances that are busy.
    busy_compute: Sizes = ()


@dataclass(frozen=True)
class Demand:
    # For each profile, the sizes of the compute instances that may go anywhere.
    free: tuple[tuple[MigProfile, Sizes], ...] = ()
    placed: tuple[Slot, ...] = ()


@dataclass(frozen=True)
class Solution:
    slots: tuple[Slot, ...]
    # The starts of the busy instances that it would disturb. No other solution disturbs fewer.
    in_the_way: tuple[int, ...]


def fits(demand: Demand) -> bool:
    return next(_arrangements(demand), None) is not None


def solve(profiles: tuple[MigProfile, ...], demand: Demand, occupants: tuple[Occupant, ...]) -> Solution | None:
    """The best arrangement, or None if there is none.

    Best is, in order: the fewest busy instances disturbed, the fewest GPU instances destroyed, the fewest
    compute instances destroyed, the most room left for the largest profiles, and the lowest positions.
    """
    existing = tuple(occupant.slot for occupant in occupants)
    if _satisfies(existing, demand):
        return Solution(existing, ())
    slots, arrangements = _by_room(profiles, demand)
    by_start = {occupant.slot.start: occupant for occupant in occupants}
    worth = [_worth(slot, by_start.get(slot.start)) for slot in slots]
    # Of equals, max takes the first, which leaves the most room.
    best = max(arrangements, key=lambda numbers: sum(map(worth.__getitem__, numbers)), default=None)
    if best is None:
        return None
    safe = {slots[number].start for number in best if worth[number] >= _BUSY_INSTANCE}
    in_the_way = (start for start, occupant in sorted(by_start.items()) if occupant.busy and start not in safe)
    return Solution(tuple(slots[number] for number in best), tuple(in_the_way))


def _worth(slot: Slot, occupant: Occupant | None) -> int:
    """What using this slot saves of the instance that is at its place."""
    if occupant is None or occupant.slot.profile.id != slot.profile.id:
        return 0
    wanted = Counter(slot.compute)
    spares_jobs = occupant.busy and not Counter(occupant.busy_compute) - wanted
    return _BUSY_INSTANCE * spares_jobs + _INSTANCE + sum((Counter(occupant.slot.compute) & wanted).values())


@functools.lru_cache(maxsize=16)
def _by_room(profiles: tuple[MigProfile, ...], demand: Demand) -> tuple[list[Slot], list[Sizes]]:
    """The slots in use, lowest first, and each arrangement as their numbers, the roomiest first. GPUs share this."""
    found = list(_arrangements(demand))
    slots = sorted(
        {slot for arrangement, _used in found for slot in arrangement},
        key=lambda slot: (slot.start, -slot.profile.size, slot.profile.name, slot.compute),
    )
    numbers = {slot: number for number, slot in enumerate(slots)}
    room = {used: _room(profiles, used) for used in {used for _arrangement, used in found}}
    ranked = sorted((room[used], tuple(sorted(numbers[slot] for slot in arrangement))) for arrangement, used in found)
    return slots, [arrangement for _room_left, arrangement in ranked]


def _satisfies(slots: Sequence[Slot], demand: Demand) -> bool:
    """Compute instances that are spread over more GPU instances than they need still count."""
    rest = [slot for slot in slots if slot not in demand.placed]
    wanted = Counter((profile, size) for profile, sizes in demand.free for size in sizes)
    return (
        len(slots) - len(rest) == len(demand.placed)
        and all(slot.compute for slot in rest)
        and Counter((slot.profile, size) for slot in rest for size in slot.compute) == wanted
    )


def _room(profiles: Sequence[MigProfile], used: int) -> Sizes:
    """Minus the number of free places for each shape, the largest shape first."""
    shapes = sorted({(profile.slices, profile.size, profile.starts) for profile in profiles}, reverse=True)
    return tuple(-sum(not used & _units(start, size) for start in starts) for _slices, size, starts in shapes)


def _units(start: int, size: int) -> int:
    return ((1 << size) - 1) << start


def _arrangements(demand: Demand) -> Iterator[tuple[tuple[Slot, ...], int]]:
    """Every valid arrangement, with the units that it uses as a bit mask."""
    used = 0
    for slot in demand.placed:
        units = _units(slot.start, slot.profile.size)
        if used & units or slot.start not in slot.profile.starts:
            return
        used |= units
    free = sorted(demand.free, key=lambda item: -item[0].size)
    for packings in itertools.product(*(_packings(profile, sizes) for profile, sizes in free)):
        shapes = [(profile, compute) for (profile, _sizes), packing in zip(free, packings) for compute in packing]
        counts = Counter([profile for profile, _compute in shapes] + [slot.profile for slot in demand.placed])
        if all(count <= profile.max_instances for profile, count in counts.items()):
            yield from _place(list(Counter(shapes).items()), demand.placed, used)


def _place(
    shapes: list[tuple[tuple[MigProfile, Sizes], int]], slots: tuple[Slot, ...], used: int
) -> Iterator[tuple[tuple[Slot, ...], int]]:
    if not shapes:
        yield slots, used
        return
    (profile, compute), count = shapes[0]
    open_starts = [start for start in profile.starts if not used & _units(start, profile.size)]
    for starts in itertools.combinations(open_starts, count):
        if all(later - earlier >= profile.size for earlier, later in zip(starts, starts[1:])):
            units = sum(_units(start, profile.size) for start in starts)
            yield from _place(
                shapes[1:], slots + tuple(Slot(start, profile, compute) for start in starts), used | units
            )


def _packings(profile: MigProfile, sizes: Sizes) -> list[tuple[Sizes, ...]]:
    """Every way to share the fewest GPU instances among compute instances of these sizes."""
    if sum(sizes) > profile.slices * profile.max_instances:
        return []
    packings: set[tuple[Sizes, ...]] = {()}
    for size in sorted(sizes, reverse=True):
        packings = {
            tuple(sorted((*packing[:index], (*members, size), *packing[index + 1 :])))
            for packing in packings
            for index, members in enumerate((*packing, ()))
            if sum(members) + size <= profile.slices
        }
    fewest = min(map(len, packings), default=0)
    return sorted(packing for packing in packings if len(packing) == fewest)
