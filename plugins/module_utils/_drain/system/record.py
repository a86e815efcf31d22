"""The host's note that we are draining it. It is written before the drain, and removed after the resume."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field, fields
from typing import Any

from ..._host import store
from ..._host.machine import Machine
from ..._host.model.errors import Refused
from ..model.wanted import WantedDrain


@dataclass(frozen=True)
class DrainRecord:
    method: str
    node: str
    # The gpu_drain role made the drain, or has asked for it since. No turn ends it.
    is_operators: bool = False
    # As they were when the drain began. See `DrainProgress` and `Devices`. None: a hold, which does not look.
    mig_devices: list[str] | None = field(default_factory=list)
    sharing: int | None = 0
    notes: dict[str, Any] = field(default_factory=dict)


def matching_record(machine: Machine, wanted: WantedDrain | None) -> DrainRecord | None:
    """The record holds no commands, since a host must not choose what runs on the controller."""
    record = load_record(machine)
    if record and not (
        wanted and wanted.method == record.method and (wanted.node or record.node).lower() == record.node.lower()
    ):
        raise Refused(
            f"An earlier run drained this host as the node {record.node}, with gpu_drain_method={record.method}. Run "
            f"with the same gpu_drain_* variables, or resume the node yourself and remove {store.DRAIN}."
        )
    return record


def load_record(machine: Machine) -> DrainRecord | None:
    content = store.load(machine, store.DRAIN)
    return (
        DrainRecord(**{each.name: content[key] for each in fields(DrainRecord) if (key := _key(each.name)) in content})
        if content
        else None
    )


def save_record(machine: Machine, record: DrainRecord) -> None:
    store.save(machine, store.DRAIN, {_key(name): value for name, value in asdict(record).items() if value != {}})


def remove_record(machine: Machine) -> None:
    machine.remove(store.DRAIN)


def _key(field_name: str) -> str:
    """As format 1 has it."""
    return "kept" if field_name == "is_operators" else field_name
