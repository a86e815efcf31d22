"""Device files of the modules that rest on the driver. Such a module may get another major number at each load."""

from __future__ import annotations

import os
import re
import stat

from ...._host.machine import Machine

# The units that load a module and make its device file, where they are not named after it.
_OTHER_UNITS = {"gdrdrv": ("gdrcopy",)}


def units_of(module: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys((module, module.replace("_", "-"), *_OTHER_UNITS.get(module, ()))))


def major_numbers(machine: Machine) -> dict[str, int]:
    characters = (machine.read("/proc/devices") or "").partition("Block devices")[0]
    return {name: int(number) for number, name in re.findall(r"^ *(\d+) (\S+)$", characters, re.M)}


def renumber(machine: Machine, before: dict[str, int]) -> None:
    """Only a file that is named after its device, since another may have been given the old number meanwhile."""
    for name, major in major_numbers(machine).items():
        if before.get(name, major) == major:
            continue
        for path in machine.glob(f"/dev/{name}*"):
            status = os.lstat(machine.path(path))
            if stat.S_ISCHR(status.st_mode) and os.major(status.st_rdev) == before[name]:
                machine.renumber_device(path, major)
