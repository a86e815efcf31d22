"""The host's note that we are draining it. It is written before the drain, and removed after the resume."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from ..._host import store
from ..._host.machine import Machine
from ..._host.model.errors import Damaged, Refused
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
    # What the file had, so that keys which this version does not know are written back.
    as_read: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)


# No host's MIG devices are equal to this, so the resume takes them for changed.
_UNKNOWN_DEVICES = "unknown"
# By field, as format 1 has them.
_KEYS = {"is_operators": "kept", **{name: name for name in ("method", "node", "mig_devices", "sharing", "notes")}}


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
    try:
        content = store.load(machine, store.DRAIN)
    except Damaged as error:
        raise Damaged(f"{error} Without it, a node that has no other claim is yours to resume.") from None
    if content is None:
        return None
    return DrainRecord(**{name: content[key] for name, key in _KEYS.items() if key in content}, as_read=content)


def save_record(machine: Machine, record: DrainRecord) -> None:
    """A file that was read gains a key only for a value that has changed."""
    content, blank = dict(record.as_read), DrainRecord("", "")
    for name, key in _KEYS.items():
        if not record.as_read or key in content or getattr(record, name) != getattr(blank, name):
            content[key] = getattr(record, name)
    if not record.notes:
        content.pop("notes", None)
    store.save(machine, store.DRAIN, content)


def note_new_devices(machine: Machine) -> None:
    """Before MIG devices are made that the scheduler's agent cannot have seen, whatever the record says that it has."""
    if record := load_record(machine):
        save_record(machine, replace(record, mig_devices=[_UNKNOWN_DEVICES]))


def remove_record(machine: Machine) -> None:
    machine.remove(store.DRAIN)
