"""The host's files as a check needs them: one that is damaged, or a disk that is full, stops nothing."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import TypeVar

from .._host.machine import Machine
from .._host.model.errors import GpufleetError
from .._host.store import SPARE

T = TypeVar("T")


class Stored:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        # A sentence for each thing that could not be read or written.
        self.problems: list[str] = []

    def read(self, load: Callable[[Machine], T], instead: T) -> T:
        try:
            return load(self.machine)
        except GpufleetError as error:
            self._note(error)
            return instead

    def write(self, save: Callable[[Machine], None]) -> None:
        """`save` reads the file first, so a damaged one is never overwritten."""
        with contextlib.suppress(GpufleetError):
            return save(self.machine)
        try:
            self.machine.remove(SPARE)
            save(self.machine)
        except GpufleetError as error:
            self._note(error)

    def _note(self, error: GpufleetError) -> None:
        self.problems += [str(error)] * (str(error) not in self.problems)
