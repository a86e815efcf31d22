"""Turns a layout entry into what one GPU must hold, using that GPU's own profiles."""

from __future__ import annotations

import functools
from collections import defaultdict

from ...._host.model.errors import Refused
from ...._host.model.gpu import MigProfile, Slot, listed
from ..model import LayoutEntry, PlacedInstance, ProfileName, parse_profile
from .placement import Demand, fits

Counts = tuple[tuple[ProfileName, "int | None"], ...]


def demand_of(entry: LayoutEntry, profiles: tuple[MigProfile, ...]) -> Demand:
    """Raises Refused, with a text that follows the GPU's name, if the GPU cannot hold the entry."""
    return _demand(entry.counts or (), entry.placed, profiles)


@functools.lru_cache(maxsize=64)
def _demand(counts: Counts, instances: tuple[PlacedInstance, ...], profiles: tuple[MigProfile, ...]) -> Demand:
    placed = tuple(_slot(instance, profiles) for instance in instances)
    sizes: dict[MigProfile, list[int]] = defaultdict(list)
    greedy = set()
    for name, count in counts:
        if count != 0:
            profile = _find(name, profiles)
            _check_compute(profile, name.compute_slices)
            sizes[profile] += [name.compute_slices] * (count or 1)
            if count is None:
                greedy.add((profile, name.compute_slices))

    def demand() -> Demand:
        ordered = sorted(sizes.items(), key=lambda item: item[0].name)
        return Demand(tuple((profile, tuple(sorted(each))) for profile, each in ordered), placed)

    if not fits(demand()):
        raise Refused(_misfit(counts, placed, {*sizes, *(slot.profile for slot in placed)}))
    # `max` is at least one. Where there are several, the largest takes its fill first.
    for profile, size in sorted(greedy, key=lambda item: (-item[0].slices, -item[0].size, item[0].name, -item[1])):
        while fits(demand()):
            sizes[profile].append(size)
        sizes[profile].pop()
    return demand()


def _find(name: ProfileName, profiles: tuple[MigProfile, ...]) -> MigProfile:
    """A size alone means the profile of that size with the least memory."""

    def matches(profile: MigProfile) -> bool:
        own = parse_profile(profile.name, "The GPU's list of profiles")
        return (own.slices, own.suffix) == (name.slices, name.suffix) and name.gigabytes in (None, own.gigabytes)

    found = min(filter(matches, profiles), key=lambda profile: profile.size, default=None)
    if found is None:
        raise Refused(f"has no profile {name.instance_profile}. Its profiles: {listed(p.name for p in profiles)}.")
    return found


def _check_compute(profile: MigProfile, size: int) -> None:
    valid = [each for each in (1, 2, 3, 4, 7) if each <= profile.slices and (each, profile.slices) != (3, 4)]
    if size != profile.slices and size not in valid:
        raise Refused(f"has no {size}c part of {profile.name}. Its parts: {listed(f'{each}c' for each in valid)}.")


def _slot(instance: PlacedInstance, profiles: tuple[MigProfile, ...]) -> Slot:
    profile = _find(instance.profile, profiles)
    if instance.start not in profile.starts:
        raise Refused(f"cannot start {profile.name} at {instance.start}. It can start at: {listed(profile.starts)}.")
    for size in instance.compute_slices:
        _check_compute(profile, size)
    if sum(instance.compute_slices) > profile.slices:
        raise Refused(f"has {profile.slices} slices in {profile.name}, not {sum(instance.compute_slices)}.")
    return Slot(instance.start, profile, instance.compute_slices)


def _misfit(counts: Counts, placed: tuple[Slot, ...], profiles: set[MigProfile]) -> str:
    asked = [f"{slot.profile.name} at {slot.start}" for slot in placed]
    asked += [f"{count or 1} x {name}" for name, count in counts if count != 0]
    rules = (
        f"{profile.name} takes {profile.size} from position {listed(profile.starts)} (at most {profile.max_instances})"
        for profile in sorted(profiles, key=lambda profile: profile.name)
    )
    return f"cannot fit {' + '.join(asked)}. In placement units, {'; '.join(rules)}."
