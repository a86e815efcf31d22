"""The remedies that a host has had."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from ..._host import store
from ..._host.machine import Machine
from ..model.faults import Attempt
from ..model.hold import Hold
from .plan import recent


def load_attempts(machine: Machine, hold: Hold | None) -> tuple[list[str], list[Attempt]]:
    """The kinds of remedy that this hold has had, and the attempts of earlier holds."""
    boot = machine.boot_id()
    # A reboot is noted before it is ordered, and may never have come.
    attempts = [each for each in _stored(machine) if each["remedy"] != "reboot" or each["boot_id"] != boot]
    since = hold and hold.since
    return [each["remedy"] for each in attempts if each["hold"] == since], [a for a in attempts if a["hold"] != since]


def note_attempt(
    machine: Machine, hold: Hold, remedy: str, faults: Sequence[Mapping[str, str | None]], **details: object
) -> None:
    attempt = {"time": time.time(), "boot_id": machine.boot_id(), "hold": hold.since, "remedy": remedy}
    store.save(machine, store.REPAIRS, {"attempts": [*_stored(machine), {**attempt, "faults": faults, **details}]})


def forget_reboot(machine: Machine) -> None:
    """For one that was noted, and then not ordered."""
    store.save(machine, store.REPAIRS, {"attempts": _stored(machine)[:-1]})


def _stored(machine: Machine) -> list[Attempt]:
    return recent((store.load(machine, store.REPAIRS) or {"attempts": []})["attempts"], time.time())
