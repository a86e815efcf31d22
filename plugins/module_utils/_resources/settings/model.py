"""The per-GPU settings that are wanted."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.gpu import COMPUTE_MODES
from ..._host.model.selector import Selector, parse_entry_selector
from ..._host.model.values import choice, entries, is_unset, items, mapping, shown, structure, switch, whole_number

DEFAULT = "default"
RECOMMENDED = "recommended"


@dataclass(frozen=True)
class SettingsEntry:
    selector: Selector
    # Only those that are set. Clocks are pairs in MHz; a power limit or locked clocks can be DEFAULT,
    # and application clocks can be RECOMMENDED.
    values: Mapping[str, Any]
    # It is what a GPU was seen to have, and not what an operator asks for.
    stored: bool = False


def parse_settings(value: object, name: str = "settings") -> tuple[SettingsEntry, ...]:
    return tuple(parse_settings_entry(entry, label) for label, entry in entries(value, name))


def parse_settings_entry(value: object, name: str) -> SettingsEntry:
    entry = mapping(value, name, ("gpus", "device_ids", *_PARSERS))
    values = {
        key: parse(entry[key], f"{key} in {name}") for key, parse in _PARSERS.items() if not is_unset(entry.get(key))
    }
    return SettingsEntry(parse_entry_selector(entry, name), values)


def as_stored(entry: SettingsEntry) -> SettingsEntry:
    return replace(entry, stored=True)


def _is_default(value: object) -> bool:
    return str(value).strip().lower() == DEFAULT


def _power_limit(value: object, name: str) -> float | str:
    if _is_default(value):
        return DEFAULT
    found = re.fullmatch(r"([0-9]{1,5}(?:\.[0-9]{1,2})?) ?W?", str(value).strip(), re.I)
    if not found:
        raise Refused(f"{name} is {shown(value)}. Use watts, such as 500, or {DEFAULT}.")
    return float(found[1])


def _clock_pair(value: object, name: str, keys: tuple[str, str]) -> tuple[int, ...]:
    value = structure(value, name)
    clocks = [mapping(value, name, keys).get(key) for key in keys] if isinstance(value, Mapping) else items(value, name)
    return tuple(whole_number(clock, f"A clock (MHz) of {name}", 1, 99_999) for clock in clocks)


def _locked_clocks(value: object, name: str) -> tuple[int, ...] | str:
    if _is_default(value):
        return DEFAULT
    clocks = _clock_pair(value, name, ("min", "max"))
    if len(clocks) not in (1, 2) or clocks[0] > clocks[-1]:
        raise Refused(f"{name} is {shown(value)}. Use one clock in MHz, {{min: 1200, max: 1980}} or {DEFAULT}.")
    return clocks[0], clocks[-1]


def _application_clocks(value: object, name: str) -> tuple[int, ...] | str:
    word = str(value).strip().lower()
    if word == RECOMMENDED:
        return RECOMMENDED
    clocks = () if word.isalpha() else _clock_pair(value, name, ("memory", "graphics"))
    if len(clocks) != 2:
        raise Refused(
            f"{name} is {shown(value)}. Use two clocks in MHz, such as {{memory: 5001, graphics: 1590}}, "
            f"or {RECOMMENDED}."
        )
    return clocks


# In the order in which they are applied: without persistence, the driver can forget the others.
_PARSERS: dict[str, Callable[[object, str], object]] = {
    "persistence_mode": switch,
    "power_limit": _power_limit,
    "application_clocks": _application_clocks,
    "locked_clocks": _locked_clocks,
    "compute_mode": lambda value, name: choice(value, name, tuple(COMPUTE_MODES.values())),
}


def settings_entry(address: str, settings: Mapping[str, Any]) -> SettingsEntry:
    return as_stored(parse_settings_entry({**settings, "gpus": address}, f"the stored settings of {address}"))
