"""Takes stored GPU states apart and combines them, by their layouts and single settings."""

from __future__ import annotations

import copy

from .._host.model.host import Host
from .state import Saved, SavedGpu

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


def without(saved: Saved, parts: PartNames) -> dict[str, SavedGpu]:
    left = {}
    for address, entry in saved.items():
        dropped = parts.get(address, [])
        settings = {name: value for name, value in entry.get("settings", {}).items() if name not in dropped}
        content = SavedGpu()
        if entry.get("mig") and "mig" not in dropped:
            content["mig"] = entry["mig"]
        if settings:
            content["settings"] = settings
        if content:
            left[address] = SavedGpu(device_id=entry.get("device_id")) | content
    return left


def only(saved: Saved, parts: PartNames) -> dict[str, SavedGpu]:
    return without(saved, parts_of(without(saved, parts)))


def unrecorded(seen: Saved, saved: Saved) -> dict[str, SavedGpu]:
    """What the boot restore would not bring back. A record of the MIG mode alone says nothing of the instances."""
    parts = parts_of(saved)
    for address, entry in saved.items():
        if entry.get("mig") == {"enabled": True} and seen.get(address, {}).get("mig", {}).get("instances"):
            parts[address].remove("mig")
    return without(seen, parts)


def with_record(seen: Saved, saved: Saved) -> dict[str, SavedGpu]:
    """The record, and what it lacks of that which was seen."""
    merged = dict(saved)
    for address, rest in unrecorded(seen, saved).items():
        entry = saved.get(address, rest)
        settings = {**entry.get("settings", {}), **rest.get("settings", {})}
        merged[address] = {**entry, **rest, "device_id": entry.get("device_id"), "settings": settings}
    return merged


def with_parts_from(saved: Saved, other: Saved, parts: PartNames) -> dict[str, SavedGpu]:
    """One of these parts that `other` lacks is dropped."""
    return with_record(without(saved, parts), only(other, parts))


def followed(saved: Saved, live: Saved) -> dict[str, SavedGpu]:
    """The record with the live value of each part that it has. MIG with no instances is what a reboot leaves."""
    current = copy.deepcopy(dict(saved))
    for address in saved.keys() & live.keys():
        recorded, mig = current[address], live[address].get("mig", {})
        settings = recorded.get("settings", {})
        settings.update((name, value) for name, value in live[address].get("settings", {}).items() if name in settings)
        if mig.get("enabled") is False:
            recorded.pop("mig", None)
        elif mig.get("instances") and "instances" in recorded.get("mig", {}):
            recorded["mig"] = mig
    return without(current, {})
