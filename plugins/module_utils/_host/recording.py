"""How a planner's look at a host is saved in a snapshot, and answered from one.

A reading is a function of the machine, and of plain arguments, that returns plain values or frozen dataclasses of them.
A machine that stands for a snapshot answers the readings that it has, and raises `OnlyHostKnows` at anything else.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

F = TypeVar("F", bound=Callable[..., Any])


class OnlyHostKnows(Exception):
    """A preview has asked what its snapshot does not hold. It is no `GpufleetError`, so no planner takes it for one."""


@dataclass(frozen=True)
class Reading:
    read: Callable[..., Any]
    # Its key in a snapshot, which is a stored format. None: no snapshot has it.
    name: str | None
    # Takes the value and the arguments, and leaves out what is private or changes by itself.
    keep: Callable[..., Any] | None = None
    # What a preview takes for one that has no name.
    when_idle: object = None


def recorded(name: str, *, keep: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """For a reading that snapshots hold. A preview checks the stored value against its return annotation."""
    return lambda read: _through_machine(read, Reading(read, name, keep))


def momentary(when_idle: object) -> Callable[[F], F]:
    """For a reading of the work that a host has just now. A preview plans for a host that has none."""
    return lambda read: _through_machine(read, Reading(read, None, when_idle=when_idle))


def _through_machine(read: F, reading: Reading) -> F:
    @functools.wraps(read)
    def ask(machine: Any, *arguments: object, **options: object) -> object:
        return machine.answer(reading, arguments, options)

    return cast("F", ask)
