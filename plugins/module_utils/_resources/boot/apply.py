"""Installs the boot restore, and records what it is to restore."""

from __future__ import annotations

import py_compile
from collections.abc import Mapping

from ..._host import store, systemd
from ..._host.hardware import note_gpus
from ..._host.machine import Machine
from ..._host.model.plan import Plan
from ..._host.model.runtime import (
    BINDING,
    COMMAND,
    CORE,
    RUNTIME_FOLDER,
    UNIT,
    UNIT_PATH,
    command_text,
    unit_text,
    unpacked,
)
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
        run_boot_plan(session, plan_removal(read_boot_files(session.machine)), {})


def run_boot_plan(session: Session, plan: Plan, contents: Mapping[str, str]) -> None:
    """`contents` has the controller's copies, compressed and in base64."""
    if not session.admit(plan):
        return
    machine = session.machine
    for step in plan.steps:
        if step.action == COPY_RUNTIME:
            _copy_runtime(machine, contents)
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


def _copy_runtime(machine: Machine, contents: Mapping[str, str]) -> None:
    files = {name: unpacked(contents[name]) for name in (CORE, BINDING) if name in contents}
    for name, content in files.items():
        machine.write(f"{RUNTIME_FOLDER}/{name}", content)
    machine.remove(f"{RUNTIME_FOLDER}/bytecode.zip")  # A cache that version 0.1.0 left.
    if BINDING in files:
        # Reading runs write no bytecode, and would each compile its 300 kB.
        with machine.own_folder(RUNTIME_FOLDER) as folder:
            py_compile.compile(str(folder / BINDING), dfile=f"{RUNTIME_FOLDER}/{BINDING}", quiet=2)


def _remove_all(machine: Machine) -> None:
    if systemd.is_enabled(machine, UNIT) and systemd.is_present(machine):
        systemd.control(machine, "disable", UNIT)
    machine.remove(UNIT_PATH)
    machine.remove(store.STATE)
    if machine.exists(RUNTIME_FOLDER) and not machine.exists(store.MONITOR):
        machine.remove(COMMAND)
        machine.remove_folder(RUNTIME_FOLDER)
