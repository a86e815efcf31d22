"""A change's record as the JSON of format 1. A file that is read and written again keeps every key, and gains none."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from .record import ChangeRecord, Ending, RebootNote, Stored, TakenStep, TurnNotes

S = TypeVar("S", bound=Stored)
# A stored step says whether it disturbs only where its resource does not.
_HARMLESS_IN_FORMAT_1 = (
    *("boot_restore", "service", "drain", "verify", "rollback", "tasks", "environment", "cdi", "slurm"),
    *("hold", "evidence", "monitor"),
)
# Every file of format 1 has these. Any other key is left out while it has its default.
_ALWAYS_WRITTEN: dict[type, tuple[str, ...]] = {
    ChangeRecord: ("before", "touched", "outdated", "keep", "steps", "attempt", "reboots"),
    TakenStep: ("resource", "target", "summary", "interrupts"),
    RebootNote: ("boot_id", "keys"),
    TurnNotes: ("rollback", "warnings"),
    Ending: ("status", "msg", "resume"),
}


def decode(content: Mapping[str, Any]) -> ChangeRecord:
    """Raises KeyError, TypeError or AttributeError for what is no record."""
    return _read(
        ChangeRecord,
        content,
        steps=lambda steps: tuple(_read(TakenStep, step) for step in steps),
        reboots=lambda reboots: tuple(_read(RebootNote, reboot) for reboot in reboots),
        turn=lambda turn: _read(TurnNotes, turn, ending=lambda ending: _read(Ending, ending)),
        earlier=lambda records: tuple(map(decode, records)),
    )


def encode(stored: Stored) -> dict[str, Any]:
    content, kind = dict(stored.as_read), type(stored)
    blank = _blank(kind, getattr(stored, "resource", ""))
    for name in (each.name for each in fields(stored) if each.name != "as_read"):
        value = _plain(getattr(stored, name))
        if name in content or name in _ALWAYS_WRITTEN[kind] or value != _plain(getattr(blank, name)):
            content[name] = value
    return content


def _read(kind: type[S], content: Mapping[str, Any], **nested: Callable[[Any], object]) -> S:
    names = {each.name for each in fields(kind)} - {"as_read"}
    given = {name: content[name] for name in (*_ALWAYS_WRITTEN[kind], *(names & content.keys()))}
    given.update({name: read(given[name]) for name, read in nested.items() if given.get(name) is not None})
    return replace(_blank(kind, content.get("resource", "")), as_read=content, **given)


def _blank(kind: type[S], resource: str) -> S:
    implied: dict[str, Any] = {"disturbs": resource not in _HARMLESS_IN_FORMAT_1} if kind is TakenStep else {}
    return kind(**implied)


def _plain(value: object) -> object:
    if isinstance(value, Stored):
        return encode(value)
    return [_plain(each) for each in value] if isinstance(value, (list, tuple)) else value
