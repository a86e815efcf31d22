"""Reads what a host has for the boot restore."""

from __future__ import annotations

import hashlib
from dataclasses import replace

from ..._host import systemd
from ..._host.machine import Machine
from ..._host.model.runtime import BINDING, COMMAND, CORE, RUNTIME_FOLDER, UNIT, UNIT_PATH, BootFiles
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
    copies = {name: path for name in (CORE, BINDING) if machine.exists(path := f"{RUNTIME_FOLDER}/{name}")}
    return BootFiles(
        saved=load_saved(machine),
        digests={name: hashlib.sha256(machine.read_bytes(path)).hexdigest() for name, path in copies.items()},
        has_systemd=systemd.is_present(machine),
        is_monitored=machine.exists(MONITOR),
        unit_text=machine.read(UNIT_PATH),
        unit_enabled=systemd.is_enabled(machine, UNIT),
        names_devices=needs_boot_refresh(machine),
        command_text=machine.read(COMMAND),
    )


def with_interpreter(machine: Machine, files: BootFiles) -> BootFiles:
    return replace(files, python=find_interpreter(machine))
