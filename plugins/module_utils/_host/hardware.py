"""A host's note of how many GPUs it has, since one that falls off the bus leaves no trace."""

from __future__ import annotations

import contextlib

from . import store
from .machine import Machine
from .model.errors import Refused

# An image, or an instance that was resized, must not expect the GPUs of another kind of machine.
_PRODUCT = "/sys/class/dmi/id/product_name"


def noted_gpus(machine: Machine) -> int | None:
    note = store.load(machine, store.HARDWARE)
    return note["gpus"] if note and note.get("product") == machine.value(_PRODUCT) else None


def note_gpus(machine: Machine, count: int) -> None:
    store.save(machine, store.HARDWARE, {"gpus": count, "product": machine.value(_PRODUCT)})


def remembered_gpus(machine: Machine) -> int:
    """Without the note, the host's other records tell."""
    with contextlib.suppress(Refused):  # Facts can do without, and a plan names a damaged file.
        if machine.exists(store.HARDWARE):
            return noted_gpus(machine) or 0
        before = (store.load(machine, store.LAST_CHANGE) or {}).get("before", {})
        return max(len(before.get("ecc", ())), len(store.load_saved(machine)))
    return 0
