"""The host's note of its holds. The file's own keys are those of the first, and `others` lists the rest."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, fields
from typing import Any

from ..._drain.system.record import load_record
from ..._host import store
from ..._host.machine import Machine, has_file
from ..._host.model.errors import Refused
from ..model.hold import KINDS, Hold, Holds


def load_holds(machine: Machine) -> Holds:
    if (content := store.load(machine, store.HOLD)) is None:
        return Holds()
    others = content.get("others", [])
    if not (isinstance(others, list) and all(map(_is_hold, [content, *others]))):
        raise Refused(f"{store.HOLD} is damaged: a part of it is not understood. Repair it, or move it away.")
    return Holds(tuple(map(_read, [content, *others])))


def save_holds(machine: Machine, holds: Holds) -> None:
    """With none left, the drain's record stays, so this run or the next resumes the host."""
    if not holds:
        machine.remove(store.HOLD)
        return
    first, *others = map(asdict, holds)
    store.save(machine, store.HOLD, {**first, "others": others} if others else first)


def add_hold(machine: Machine, hold: Hold) -> None:
    save_holds(machine, load_holds(machine).adding(hold))


def is_held(machine: Machine) -> bool:
    return has_file(machine, store.HOLD)


def _is_hold(entry: object) -> bool:
    if not isinstance(entry, dict) or entry.get("by") not in list(KINDS):
        return False
    return isinstance(entry.get("reason"), str) and isinstance(entry.get("since"), (int, float))


def _read(entry: Mapping[str, Any]) -> Hold:
    return Hold(**{each.name: entry[each.name] for each in fields(Hold) if each.name in entry})


def owes_resume(machine: Machine) -> bool:
    """Whether a turn may have something to resume. Only the scheduler knows if the drain is still ours."""
    record = load_record(machine)
    return record is not None and not record.is_operators and not is_held(machine)
