"""Reads the records of the change under way and of the last finished one."""

from __future__ import annotations

from .._host import store
from .._host.machine import Machine
from .._host.model.errors import Damaged
from .model.codec import decode
from .model.record import ChangeRecord


def load_change(machine: Machine, path: str = store.CHANGE) -> ChangeRecord | None:
    content = store.load(machine, path)
    try:
        return None if content is None else decode(content)
    except (KeyError, TypeError, AttributeError):
        raise Damaged(f"{path} is damaged: a part of it is not understood. Repair it, or move it away.") from None


def load_last_change(machine: Machine) -> ChangeRecord | None:
    return load_change(machine, store.LAST_CHANGE)
