"""Takes stored GPU states apart and combines them, by their layouts and single settings."""

from __future__ import annotations

import copy
from typing import Any

from .._host.model.host import Host
from .state import Saved

# By PCI address: "mig", and the names of settings.
PartNames = dict[str, list[str]]


def parts_of(saved: Saved) -> PartNames:
    return {address: [*entry.get("settings", {}), *["mig"] * ("mig" in entry)] for address, entry in saved.items()}


def union(*all_parts: PartNames) -> PartNames:
    keys = sorted({key for parts in all_parts for key in parts})
    return {key: sorted({name for parts in all_parts for name in parts.get(key, [])}) for key in keys}


def pending_modes(host: Host) -> PartNames:
    """Restoring the layout of these GPUs would turn back the mode that a reboot gives them."""
    return {gpu.pci_address: ["mig"] for gpu in host.gpus if gpu.mig.current != gpu.mig.pending}


def without(saved: Saved, parts: PartNames) -> dict[str, Any]:
    kept = {}
    for address, entry in saved.items():
        dropped = parts.get(address, [])
        settings = {name: value for name, value in entry.get("settings", {}).items() if name not in dropped}
        content = {"mig": None if "mig" in dropped else entry.get("mig"), "settings": settings}
        if any(content.values()):
            kept[address] = {
                "device_id": entry.get("device_id"),
                **{key: part for key, part in content.items() if part},
            }
    return kept


def only(saved: Saved, parts: PartNames) -> dict[str, Any]:
    return without(saved, parts_of(without(saved, parts)))


def unrecorded(seen: Saved, saved: Saved) -> dict[str, Any]:
    """What the boot restore would not bring back. A record of the MIG mode alone says nothing of the instances."""
    parts = parts_of(saved)
    for address, entry in saved.items():
        if entry.get("mig") == {"enabled": True} and seen.get(address, {}).get("mig", {}).get("instances"):
            parts[address].remove("mig")
    return without(seen, parts)


def with_record(seen: Saved, saved: Saved) -> dict[str, Any]:
    """The record, and what it lacks of that which was seen."""
    merged = dict(saved)
    for address, rest in unrecorded(seen, saved).items():
        entry = saved.get(address, rest)
        settings = {**entry.get("settings", {}), **rest.get("settings", {})}
        merged[address] = {**entry, **rest, "device_id": entry.get("device_id"), "settings": settings}
    return merged


def with_parts_from(saved: Saved, other: Saved, parts: PartNames) -> dict[str, Any]:
    """One of these parts that `other` lacks is dropped."""
    return with_record(without(saved, parts), only(other, parts))


def followed(saved: Saved, live: Saved) -> dict[str, Any]:
    """The record with the live value of each part that it has. MIG with no instances is what a reboot leaves."""
    current = copy.deepcopy(dict(saved))
    for address in saved.keys() & live.keys():
        recorded, mig = dict(current[address]), live[address].get("mig", {})
        settings = recorded.get("settings", {})
        settings.update((name, value) for name, value in live[address].get("settings", {}).items() if name in settings)
        if mig.get("enabled") is False:
            recorded["mig"] = None
        elif mig.get("instances") and "instances" in recorded.get("mig", {}):
            recorded["mig"] = mig
        current[address] = recorded
    return without(current, {})
