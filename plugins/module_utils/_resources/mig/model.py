"""The MIG layout that is wanted, before it meets a GPU."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.selector import Selector, parse_entry_selector
from ..._host.model.values import entries, is_unset, items, mapping, shown, structure, switch, whole_number

MAX_COUNT = 64
_KEYS = ("gpus", "device_ids", "optional", "enabled", "profiles", "instances")
_NAME = re.compile(r"(?:mig )?(?:(\d)c\.)?(\d)g(?:\.(\d{1,4})gb)?([+-][a-z0-9.,+-]{1,20})?", re.ASCII)


@dataclass(frozen=True)
class ProfileName:
    """ "1c.3g.40gb+me", or any part of it from "3g" up."""

    compute_slices: int
    slices: int
    gigabytes: int | None
    suffix: str

    @property
    def instance_profile(self) -> str:
        return f"{self.slices}g{f'.{self.gigabytes}gb' if self.gigabytes else ''}{self.suffix}"

    def __str__(self) -> str:
        return ("" if self.compute_slices == self.slices else f"{self.compute_slices}c.") + self.instance_profile


@dataclass(frozen=True)
class PlacedInstance:
    profile: ProfileName
    start: int
    # The size of each compute instance, largest first.
    compute_slices: tuple[int, ...]


@dataclass(frozen=True)
class LayoutEntry:
    selector: Selector
    enabled: bool
    # Devices per GPU; a count of None means as many as fit. No counts at all leaves the instances alone.
    counts: tuple[tuple[ProfileName, int | None], ...] | None = None
    placed: tuple[PlacedInstance, ...] = ()


Layout = tuple[LayoutEntry, ...]


def parse_layout(value: object, name: str = "layout") -> Layout:
    return tuple(parse_entry(entry, label) for label, entry in entries(value, name))


def parse_entry(value: object, name: str) -> LayoutEntry:
    entry = mapping(value, name, _KEYS)
    optional = bool(switch(entry.get("optional"), f"optional in {name}"))
    selector = parse_entry_selector(entry, name, optional)
    enabled = switch(entry.get("enabled"), f"enabled in {name}")
    profiles, instances = entry.get("profiles"), entry.get("instances")
    shaped = not (is_unset(profiles) and is_unset(instances))
    if enabled is None and not shaped:
        raise Refused(f"{name} asks for nothing. Give it profiles, instances or enabled.")
    counts = () if is_unset(profiles) else _counts(profiles, f"profiles in {name}")
    placed = tuple(_placed(instance, label) for label, instance in entries(instances, f"instances in {name}"))
    if enabled is False:
        if placed or any(count != 0 for _profile, count in counts):
            raise Refused(f"{name} turns MIG off and also asks for instances. Remove one of the two.")
        return LayoutEntry(selector, False)
    return LayoutEntry(selector, True, counts if shaped else None, placed)


def parse_profile(value: object, name: str) -> ProfileName:
    found = _NAME.fullmatch(" ".join(str(value).lower().split()))
    if not found:
        raise Refused(
            f"{name} has {shown(value)}, which is not a MIG profile. Examples: 1g.10gb, 1g.10gb+me, 1c.3g.40gb, 4g."
        )
    return ProfileName(int(found[1] or found[2]), int(found[2]), int(found[3]) if found[3] else None, found[4] or "")


def _counts(value: object, name: str) -> tuple[tuple[ProfileName, int | None], ...]:
    value = structure(value, name)
    if not isinstance(value, Mapping) or len(value) > MAX_COUNT:
        raise Refused(f"{name} is {shown(value)}. Use a mapping of profile to count, such as {{1g.10gb: 7}}.")

    def count(profile: object, number: object) -> int | None:
        if str(number).strip().lower() == "max":
            return None
        return whole_number(number, f"The count of {profile} (or max) in {name}", 0, MAX_COUNT)

    return tuple((parse_profile(profile, name), count(profile, number)) for profile, number in value.items())


def _placed(value: object, name: str) -> PlacedInstance:
    instance = mapping(value, name, ("profile", "start", "compute_slices"))
    profile = parse_profile(instance.get("profile"), f"profile in {name}")
    sizes = instance.get("compute_slices")
    label = f"compute_slices in {name}"
    compute = [profile.compute_slices] if sizes is None else [whole_number(n, label, 1, 8) for n in items(sizes, label)]
    start = whole_number(instance.get("start"), f"start in {name}", 0, MAX_COUNT)
    return PlacedInstance(profile, start, tuple(sorted(compute, reverse=True)))


def mig_entry(address: str, mig: Mapping[str, Any]) -> LayoutEntry:
    return parse_entry({**mig, "gpus": address}, f"the stored layout of {address}")
