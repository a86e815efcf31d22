"""The stages of a drain that run on the host itself, and keep its record."""

from __future__ import annotations

from dataclasses import replace

from .._host.machine import Machine
from .._host.model.errors import Refused
from .._host.model.values import shown
from .._host.session import Session
from .model.wanted import NODE_NAME, WantedDrain
from .progress import Progress
from .system.record import Record, matching_record, remove_record, save_record


def recall(
    session: Session, wanted: WantedDrain | None, progress: Progress, state: str, inventory_name: str, *, for_turn: bool
) -> None:
    machine = session.machine
    found = matching_record(machine, wanted)
    if found is None or (found.kept and for_turn and state == "resumed"):
        if wanted and state == "drained":
            progress.names, progress.next = _names(machine, wanted, inventory_name), "inspect"
        else:
            progress.msg = "No drain of ours is recorded." if wanted else "gpu_drain_method is not set."
        return
    if state == "drained" and not (found.kept or for_turn or session.check_mode):
        with session.writing():
            save_record(machine, replace(found, kept=True))
    progress.names, progress.node, progress.recorded = [found.node], found.node, True
    progress.next = "inspect" if state == "drained" else "resume"


def record(session: Session, wanted: WantedDrain, progress: Progress, *, for_turn: bool) -> None:
    if not session.check_mode:
        save_record(session.machine, Record(wanted.method, progress.names[0], kept=not for_turn))
    progress.recorded, progress.next = True, "drain"


def forget(session: Session, progress: Progress) -> None:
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
