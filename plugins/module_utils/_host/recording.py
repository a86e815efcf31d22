"""How a planner's look at a host is saved in a snapshot, and answered from one.

A reading is a function of the machine that returns plain values, or frozen dataclasses of them. Its arguments that are
texts or switches tell one answer from another, and any other must not depend on the inventory. A machine that stands
for a snapshot answers the readings that it has, and raises `OnlyHostKnows` at anything else.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class OnlyHostKnows(Exception):
    """A preview has asked what its snapshot does not hold. It is no `GpufleetError`, so no planner takes it for one."""


@dataclass(frozen=True)
class Reading:
    read: Callable[..., Any]
    # Its name in a snapshot, which is a stored format. None: no snapshot has it.
    name: str | None
    # Takes the value and the positional arguments, and leaves out what is private or changes by itself.
    keep: Callable[..., Any] | None = None
    # What a preview goes by if the snapshot has no answer.
    otherwise: object = OnlyHostKnows

    def key(self, arguments: Sequence[object], options: Mapping[str, object]) -> str:
        given = (each for each in (*arguments, *options.values()) if isinstance(each, (str, bool)))
        return " ".join((str(self.name), *(each if isinstance(each, str) else json.dumps(each) for each in given)))


def recorded(name: str, *, keep: Callable[..., Any] | None = None, assume: object = OnlyHostKnows) -> Callable[[F], F]:
    """For a reading that snapshots hold. A preview checks the stored value against its return annotation.

    `assume` is what a new host would answer. A plan that rests on it is provisional.
    """
    return lambda read: _through_machine(read, Reading(read, name, keep, assume))


def momentary(when_idle: object) -> Callable[[F], F]:
    """For a reading of the work that a host has just now. A preview plans for a host that has none."""
    return lambda read: _through_machine(read, Reading(read, None, otherwise=when_idle))


def _through_machine(read: F, reading: Reading) -> F:
    @functools.wraps(read)
    def ask(machine: Any, *arguments: object, **options: object) -> object:
        return machine.answer(reading, arguments, options)

    return cast("F", ask)
