"""The stages of a drain that run on the host itself, and keep its record."""

from __future__ import annotations

from .._host.machine import Machine
from .._host.model.errors import Refused
from .._host.model.values import shown
from .._host.session import Session
from .._host.store import DRAIN
from .model.wanted import NODE_NAME, WantedDrain
from .progress import Progress
from .system.record import Record, load_record, remove_record, save_record


def recall(machine: Machine, wanted: WantedDrain | None, progress: Progress, state: str, inventory_name: str) -> None:
    record = load_record(machine)
    if record is None:
        if wanted and state == "drained":
            progress.names, progress.next = _names(machine, wanted, inventory_name), "inspect"
        else:
            progress.msg = "No drain of ours is recorded." if wanted else "gpu_drain_method is not set."
        return
    # The record holds no commands: a host must not choose what runs on the controller.
    if wanted is None or wanted.method != record.method or (wanted.node or record.node).lower() != record.node.lower():
        raise Refused(
            f"An earlier run drained this host as the node {record.node}, with gpu_drain_method={record.method}. Run "
            f"with the same gpu_drain_* variables, or resume the node yourself and remove {DRAIN}."
        )
    progress.names, progress.node, progress.recorded = [record.node], record.node, True
    progress.next = "inspect" if state == "drained" else "resume"


def record(session: Session, wanted: WantedDrain, progress: Progress) -> None:
    with session.writing():
        if not session.check_mode:
            save_record(session.machine, Record(wanted.method, progress.names[0]))
    progress.recorded, progress.next = True, "drain"


def forget(session: Session, progress: Progress) -> None:
    with session.writing():
        if not session.check_mode:
            remove_record(session.machine)
    progress.recorded = False
    if progress.refusal:
        raise Refused(progress.refusal)


def _names(machine: Machine, wanted: WantedDrain, inventory_name: str) -> list[str]:
    if wanted.node:
        return [wanted.node]
    # Slurm and Kubernetes can be asked which name they know. An operator's commands cannot.
    own = "" if wanted.commands else machine.value("/proc/sys/kernel/hostname") or ""
    names = dict.fromkeys((own, own.partition(".")[0], inventory_name))
    if usable := [name for name in names if NODE_NAME.fullmatch(name)]:
        return usable
    raise Refused(f"{shown(inventory_name)} cannot be a node's name. Set gpu_drain_node.")
