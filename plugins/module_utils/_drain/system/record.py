"""The host's note that we are draining it. It is written before the drain, and removed after the resume."""

from __future__ import annotations

from dataclasses import asdict, dataclass

from ..._host import store
from ..._host.machine import Machine


@dataclass(frozen=True)
class Record:
    method: str
    node: str


def drained_by_us(machine: Machine) -> bool:
    """Whether there may be something to resume. Only the scheduler knows if the drain is still ours."""
    return machine.exists(store.DRAIN)


def load_record(machine: Machine) -> Record | None:
    content = store.load(machine, store.DRAIN)
    return Record(content["method"], content["node"]) if content else None


def save_record(machine: Machine, record: Record) -> None:
    store.save(machine, store.DRAIN, asdict(record))


def remove_record(machine: Machine) -> None:
    machine.remove(store.DRAIN)
