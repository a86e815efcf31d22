"""A host's note of how many GPUs it has, and which, since one that falls off the bus leaves no trace."""

from __future__ import annotations

import contextlib
from typing import Any

from . import store
from .gpu_access import GpuAccess
from .machine import Machine
from .model.errors import GpufleetError, Refused
from .model.host import Host
from .model.identity import Identities, Identity, still_true, unnoted
from .recording import recorded

# An image, or an instance that was resized, must not expect the GPUs of another kind of machine.
_PRODUCT = "/sys/class/dmi/id/product_name"


def noted_gpus(machine: Machine) -> int | None:
    return _load(machine).get("gpus")


def note_gpus(machine: Machine, count: int) -> None:
    store.save(machine, store.HARDWARE, {**_load(machine), "gpus": count, "product": machine.value(_PRODUCT)})


def has_unnoted_gpus(machine: Machine, host: Host) -> bool:
    """By their UUIDs, which every look at the host has read anyway."""
    return bool((note := _load(machine)) and unnoted(_identities(note), host))


def identify_gpus(machine: Machine, gpus: GpuAccess, host: Host) -> Identities:
    """Those that answer, and those that the note remembers. Only a GPU that is new is asked."""
    known: dict[str, Identity] = {}
    with contextlib.suppress(Refused):  # A plan names a damaged file.
        known = still_true(_identities(_load(machine)), host)
    if new := unnoted(known, host):
        with contextlib.suppress(GpufleetError):
            serials = gpus.open().read_serials(list(new))
            # A board without one may give zeros.
            real = {address: serial for address, serial in serials.items() if serial.isalnum() and serial.strip("0")}
            known.update((address, Identity(uuid, real.get(address))) for address, uuid in new.items())
    return known


def remember_gpus(machine: Machine, gpus: GpuAccess, host: Host) -> None:
    """Adds the serial numbers to a note that is there. The caller holds the lock."""
    with contextlib.suppress(Refused):
        if not has_unnoted_gpus(machine, host):
            return
        note, present = _load(machine), {gpu.pci_address for gpu in host.gpus}
        is_whole = len(present) >= note["gpus"]
        known = identify_gpus(machine, gpus, host)
        kept = {address: each._asdict() for address, each in known.items() if address in present or not is_whole}
        store.save(machine, store.HARDWARE, {**note, "identities": kept})


def _only_count(note: dict[str, Any]) -> dict[str, Any]:
    return {"gpus": note["gpus"]} if note else {}


@recorded("hardware", keep=_only_count, assume={})
def _load(machine: Machine) -> dict[str, Any]:
    note = store.load(machine, store.HARDWARE)
    return note if note and note.get("product") == machine.value(_PRODUCT) else {}


def _identities(note: dict[str, Any]) -> Identities:
    """They can be read again, so a damaged part counts as none."""
    try:
        return {address: Identity(each["uuid"], each["serial"]) for address, each in note.get("identities", {}).items()}
    except (AttributeError, KeyError, TypeError):
        return {}


@recorded("remembered_gpus", assume=0)
def remembered_gpus(machine: Machine) -> int:
    """Without the note, the host's other records tell."""
    with contextlib.suppress(Refused):  # Facts can do without, and a plan names a damaged file.
        if machine.exists(store.HARDWARE):
            return noted_gpus(machine) or 0
        before = (store.load(machine, store.LAST_CHANGE) or {}).get("before", {})
        return max(len(before.get("ecc", ())), len(store.load_saved(machine)))
    return 0
