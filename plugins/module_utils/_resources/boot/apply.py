"""Installs the boot restore, and records what it is to restore."""

from __future__ import annotations

import contextlib

from ..._host import store, systemd
from ..._host.core_copy import read_copy
from ..._host.hardware import note_gpus
from ..._host.machine import Machine
from ..._host.model.core_names import BINDING, RUNTIME_FOLDER, TURN_FOLDER
from ..._host.model.errors import GpufleetError
from ..._host.model.plan import Plan
from ..._host.model.runtime import COMMAND, UNIT, UNIT_PATH, command_text, unit_text
from ..._host.nvml_binding import BYTECODE, bytecode_of
from ..._host.session import Session
from .files import read_boot_files
from .interpreter import require_runs_core
from .plan.steps import (
    COPY_RUNTIME,
    REMOVE_ALL,
    InstallCommand,
    InstallUnit,
    NoteGpus,
    SaveForBoot,
    plan_removal,
)


def remove_boot_restore(session: Session) -> None:
    with session.writing():
        run_boot_plan(session, plan_removal(read_boot_files(session.machine)))


def run_boot_plan(session: Session, plan: Plan) -> None:
    if not session.admit(plan):
        return
    machine = session.machine
    for step in plan.steps:
        if step.action == COPY_RUNTIME:
            _copy_runtime(machine, session.shipped.to_install())
        elif isinstance(step.action, InstallCommand):
            require_runs_core(machine, step.action.python)
            machine.write(COMMAND, command_text(step.action.python), executable=True)
        elif isinstance(step.action, InstallUnit):
            require_runs_core(machine, step.action.python)
            machine.write(UNIT_PATH, unit_text(step.action.python))
            systemd.control(machine, "enable", UNIT)
        elif step.action == REMOVE_ALL:
            _remove_all(machine)
        elif isinstance(step.action, SaveForBoot):
            store.save(machine, store.STATE, {"gpus": step.action.saved})
        elif isinstance(step.action, NoteGpus):
            note_gpus(machine, step.action.count)
        session.steps.append(step)


def keep_for_turn(session: Session, *, goes_on: bool) -> None:
    """So that the core travels once for a turn, also if that has not installed it yet, or is not going to."""
    with contextlib.suppress(GpufleetError):  # It then travels again.
        if not goes_on:
            session.machine.remove_folder(TURN_FOLDER)
        elif read_copy(session.shipped.digests) is None:
            for name, content in session.shipped.to_install().items():
                session.machine.write(f"{TURN_FOLDER}/{name}", content)


def _copy_runtime(machine: Machine, files: dict[str, bytes]) -> None:
    if BINDING in files:  # First, since a plan does not miss it.
        machine.write(BYTECODE, bytecode_of(files[BINDING]))
    for name, content in files.items():
        machine.write(f"{RUNTIME_FOLDER}/{name}", content)


def _remove_all(machine: Machine) -> None:
    if systemd.is_enabled(machine, UNIT) and systemd.is_present(machine):
        systemd.control(machine, "disable", UNIT)
    machine.remove(UNIT_PATH)
    machine.remove(store.STATE)
    if machine.exists(RUNTIME_FOLDER) and not machine.exists(store.MONITOR):
        machine.remove(COMMAND)
        machine.remove_folder(RUNTIME_FOLDER)
