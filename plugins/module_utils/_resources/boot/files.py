"""Reads what a host has for the boot restore."""

from __future__ import annotations

from dataclasses import replace

from ..._host import systemd
from ..._host.core_copy import digest_of
from ..._host.machine import Machine
from ..._host.model.core_names import BINDING, CORE, RUNTIME_FOLDER
from ..._host.model.runtime import COMMAND, UNIT, UNIT_PATH, BootFiles
from ..._host.recording import recorded
from ..._host.store import MONITOR, load_saved
from ..workloads.system.record import needs_boot_refresh
from .interpreter import find_interpreter


@recorded(
    "boot_files", assume=BootFiles({}, {}, has_systemd=True, unit_text=None, unit_enabled=False, names_devices=False)
)
def read_boot_files(machine: Machine) -> BootFiles:
    for path in (f"{RUNTIME_FOLDER}/{CORE}", COMMAND, UNIT_PATH):
        machine.require_trusted(path)
    return BootFiles(
        saved=load_saved(machine),
        digests={
            name: _digest(machine, name) for name in (CORE, BINDING) if machine.exists(f"{RUNTIME_FOLDER}/{name}")
        },
        has_systemd=systemd.is_present(machine),
        is_monitored=machine.exists(MONITOR),
        unit_text=machine.read(UNIT_PATH),
        unit_enabled=systemd.is_enabled(machine, UNIT),
        names_devices=needs_boot_refresh(machine),
        command_text=machine.read(COMMAND),
    )


def _digest(machine: Machine, name: str) -> str:
    """A new file would not help where other users can write to the folder."""
    path = f"{RUNTIME_FOLDER}/{name}"
    is_exposed = not machine.is_sealed(path) and machine.is_sealed(RUNTIME_FOLDER)
    return "" if is_exposed else digest_of(name, machine.read_bytes(path))


def with_interpreter(machine: Machine, files: BootFiles) -> BootFiles:
    return replace(files, python=find_interpreter(machine))
