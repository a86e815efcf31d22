"""The stages of a drain that run on the host itself, and keep its record."""

from __future__ import annotations

import functools
from dataclasses import asdict, replace

from .._host import store
from .._host.machine import Machine
from .._host.model.errors import Refused
from .._host.model.values import shown
from .._host.session import Session
from .._resources.workloads.model.devices import devices_of
from .._resources.workloads.model.wanted import SLURM
from .._resources.workloads.plan.slurm import gres_value
from .._resources.workloads.system.record import load_tracked
from .model.devices import Devices
from .model.node import Notes
from .model.wanted import NODE_NAME, WantedDrain
from .progress import DrainProgress
from .system.boot import look_at_boot
from .system.record import DrainRecord, load_record, matching_record, remove_record, save_record


def recall(
    session: Session,
    wanted: WantedDrain | None,
    progress: DrainProgress,
    state: str,
    inventory_name: str,
    *,
    for_playbook: bool,
) -> None:
    machine = session.machine
    found = matching_record(machine, wanted)
    if found is None or (found.is_operators and for_playbook and state == "resumed"):
        if wanted and state == "drained":
            progress.names, progress.next = _names(machine, wanted, inventory_name), "inspect"
            _look_at_devices(session, wanted, progress, None)
        else:
            progress.msg = "No drain of ours is recorded." if wanted else "gpu_drain_method is not set."
        return
    if state == "drained" and not (found.is_operators or for_playbook or session.check_mode):
        with session.writing():
            save_record(machine, replace(found, is_operators=True))
    progress.names, progress.node, progress.recorded = [found.node], found.node, True
    progress.is_operators, progress.notes = found.is_operators, found.notes
    progress.next = "inspect" if state == "drained" else "resume"
    _look_at_devices(session, wanted, progress, found)


def record(session: Session, wanted: WantedDrain, progress: DrainProgress, *, for_playbook: bool) -> None:
    if not session.check_mode:
        sharing = Devices(**progress.devices).sharing
        devices = None if progress.hold else progress.mig_devices
        new = DrainRecord(wanted.method, progress.names[0], not for_playbook, devices, sharing)
        # Of a drain that is on record already, only the notes have changed.
        found = load_record(session.machine) if progress.recorded else None
        save = functools.partial(save_record, session.machine, replace(found or new, notes=progress.notes))
        if progress.hold:
            store.with_spare_room(session.machine, save)
        else:
            save()
    progress.recorded, progress.next = True, "drain"


def forget(session: Session, progress: DrainProgress) -> None:
    if not session.check_mode:
        remove_record(session.machine)
    progress.recorded = False
    if progress.refusal:
        raise Refused(progress.refusal)


def _look_at_devices(
    session: Session, wanted: WantedDrain | None, progress: DrainProgress, record: DrainRecord | None
) -> None:
    if wanted is None or wanted.commands:
        return
    boot = look_at_boot(session.machine, wanted.method)
    progress.devices = asdict(boot)
    # A hold must not wait for a driver that hangs.
    if progress.hold or not (host := session.observe()).answers:
        return
    machine, devices = session.machine, devices_of(host).values()
    progress.mig_devices = [f"{each.profile} {each.capabilities[-1]}" for each in devices if each.profile]
    is_whole = not any(gpu.error for gpu in host.working_gpus)
    if record and record.mig_devices is None and progress.next == "inspect" and is_whole and not session.check_mode:
        with session.writing():  # A change to a held host is about to begin.
            save_record(machine, replace(load_record(machine) or record, mig_devices=progress.mig_devices))
    slurm = load_tracked(machine).get(SLURM)
    seen = replace(
        boot,
        answered=True,
        profiles=[each.profile or "" for each in devices],
        gres=gres_value(devices, slurm["types"] if slurm else {}),
        owns_gres_conf=slurm is not None,
        changed=record is not None and _differ(record, progress.mig_devices),
        changed_at=int(machine.value(store.DEVICES_CHANGED) or 0),
        wiped_at=int(machine.value(store.DEVICES_WIPED) or 0),
        sharing=record.sharing if record else 0,
    )
    progress.devices = asdict(seen)


def _differ(record: DrainRecord, mig_devices: list[str]) -> bool:
    return record.mig_devices not in (None, mig_devices) or Notes.of(record.notes).saw_other_devices


def _names(machine: Machine, wanted: WantedDrain, inventory_name: str) -> list[str]:
    if wanted.node:
        return [wanted.node]
    # Slurm and Kubernetes can be asked which name they know. An operator's commands cannot.
    own = "" if wanted.commands else machine.value("/proc/sys/kernel/hostname") or ""
    names = dict.fromkeys((own, own.partition(".")[0], inventory_name))
    if usable := [name for name in names if NODE_NAME.fullmatch(name)]:
        return usable
    raise Refused(f"{shown(inventory_name)} cannot be a node's name. Set gpu_drain_node.")
