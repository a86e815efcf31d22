"""A change's record as the JSON of format 1. A file that is read and written again keeps every key, and gains none."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import fields, replace
from typing import Any, TypeVar

from .record import ChangeRecord, Ending, RebootNote, RunNotes, StoredPart, TakenStep

S = TypeVar("S", bound=StoredPart)
# A stored step says whether it disturbs only where its resource does not.
_HARMLESS_IN_FORMAT_1 = (
    *("boot_restore", "service", "drain", "verify", "rollback", "tasks", "environment", "cdi", "slurm"),
    *("hold", "evidence", "monitor"),
)
# Every file of format 1 has these. Any other key is left out while it has its default.
_ALWAYS_WRITTEN: dict[type, tuple[str, ...]] = {
    ChangeRecord: ("before", "touched", "outdated", "saved_gpus", "steps", "attempt", "reboots"),
    TakenStep: ("resource", "target", "summary", "interrupts"),
    RebootNote: ("boot_id", "keys"),
    RunNotes: ("rollback", "warnings"),
    Ending: ("status", "msg", "resume"),
}
# The fields that format 1 has under another key.
_KEYS = {
    "was_left_healthy": "sound",
    "superseded_runs": "ousted",
    "saved_gpus": "keep",
    "saved_in_boot": "kept_in",
    "has_failed_to_restore": "unkept",
    "run_notes": "turn",
}


def decode(content: Mapping[str, Any]) -> ChangeRecord:
    """Raises KeyError, TypeError or AttributeError for what is no record."""
    return _read(
        ChangeRecord,
        content,
        steps=lambda steps: tuple(_read(TakenStep, step) for step in steps),
        reboots=lambda reboots: tuple(_read(RebootNote, reboot) for reboot in reboots),
        run_notes=lambda notes: _read(RunNotes, notes, ending=lambda ending: _read(Ending, ending)),
        earlier=lambda records: tuple(map(decode, records)),
    )


def encode(stored: StoredPart) -> dict[str, Any]:
    content, kind = dict(stored.as_read), type(stored)
    blank = _blank(kind, getattr(stored, "resource", ""))
    for name in (each.name for each in fields(stored) if each.name != "as_read"):
        key, value = _key(name), _plain(getattr(stored, name))
        if key in content or name in _ALWAYS_WRITTEN[kind] or value != _plain(getattr(blank, name)):
            content[key] = value
    return content


def _read(kind: type[S], content: Mapping[str, Any], **nested: Callable[[Any], object]) -> S:
    names = {each.name for each in fields(kind)} - {"as_read"}
    given = {name: content[_key(name)] for name in names if name in _ALWAYS_WRITTEN[kind] or _key(name) in content}
    given.update({name: read(given[name]) for name, read in nested.items() if given.get(name) is not None})
    return replace(_blank(kind, content.get("resource", "")), as_read=content, **given)


def _key(name: str) -> str:
    return _KEYS.get(name, name)


def _blank(kind: type[S], resource: str) -> S:
    implied: dict[str, Any] = {"disturbs": resource not in _HARMLESS_IN_FORMAT_1} if kind is TakenStep else {}
    return kind(**implied)


def _plain(value: object) -> object:
    if isinstance(value, StoredPart):
        return encode(value)
    return [_plain(each) for each in value] if isinstance(value, (list, tuple)) else value
