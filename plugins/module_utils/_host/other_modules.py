"""Kernel modules from outside the kernel's tree, apart from the driver's own: Lustre, DOCA, nvidia_fs, gdrdrv."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable

from .machine import Machine

_OF_THE_DRIVER = re.compile(r"nvidia(_current)?(_open)?(_uvm|_drm|_modeset|_peermem)?")
_FILE = re.compile(r"(.*)\.ko(\.\w+)?")
_BUILD_TIMEOUT = 3600


def loaded_other_modules(machine: Machine) -> list[str]:
    """The kernel marks such a module with O. A live patch, marked with K, is of use to one kernel only."""
    taints = {path.split("/")[3]: machine.read(path) or "" for path in machine.glob("/sys/module/*/taint")}
    return [name for name, taint in taints.items() if "O" in taint and "K" not in taint and not is_the_drivers(name)]


def unmounted_file_systems(machine: Machine) -> set[str]:
    """The types in fstab that the kernel has yet to load. An automount loads its module with the first job."""
    types = re.findall(r"^[ \t]*[^#\s]\S*[ \t]+\S+[ \t]+(\w+)", machine.read("/etc/fstab") or "", re.M)
    return set(types) - {"swap", "none", "auto", *(machine.read("/proc/filesystems") or "").split()}


def is_the_drivers(name: str) -> bool:
    return _OF_THE_DRIVER.fullmatch(name) is not None


def is_loaded(machine: Machine, name: str) -> bool:
    return machine.exists(f"/sys/module/{name}")


def module_files(machine: Machine, release: str, names: Collection[str]) -> dict[str, str]:
    """The paths of those that this kernel has. A module that is built into it has the kernel's folder."""
    top, found = f"/lib/modules/{release}", dict[str, str]()
    if not names:
        return found
    for line in (machine.read(f"{top}/modules.builtin") or "").split():
        found[_name_of(line.rpartition("/")[2])] = top
    # The links `build` and `source` are not followed. The index would do, but a package's script may have failed.
    for folder, _folders, files in os.walk(machine.path(top)):
        for file in files:
            path = f"{top}{folder.removeprefix(str(machine.path(top)))}/{file}"
            name = _name_of(file)
            # One in `updates` or `extra` takes the place of the kernel's own.
            if name in names and machine.exists(path) and (name not in found or not path.startswith(f"{top}/kernel/")):
                found[name] = path
    return {name: path for name, path in found.items() if name in names}


def dkms_sources(machine: Machine, release: str, names: Iterable[str]) -> dict[str, str]:
    """For those that DKMS has built for this kernel: its name for their source, as in "gdrdrv/2.5"."""
    built = {
        _name_of(path.rpartition("/")[2]): "/".join(path.split("/")[4:6])
        for path in machine.glob(f"/var/lib/dkms/*/[0-9]*/{release}/*/module/*.ko*")
    }
    return {name: built[name] for name in names if name in built}


def build_with_dkms(machine: Machine, source: str, release: str) -> str | None:
    """Anew, since an earlier build may have the symbols of another driver. Returns DKMS's last words if it fails."""
    machine.run(["dkms", "remove", source, "-k", release], timeout=_BUILD_TIMEOUT)
    done = machine.run(["dkms", "install", "--force", source, "-k", release], timeout=_BUILD_TIMEOUT)
    return " ".join((done.stdout + done.stderr).strip().splitlines()[-2:]) if done.rc else None


def load(machine: Machine, name: str, release: str, timeout: float) -> str | None:
    """Returns why it did not load. One that rests on the driver may need building again for a new one."""
    done = machine.run(["modprobe", name], timeout=timeout)
    if done.rc and machine.which("dkms") and (source := dkms_sources(machine, release, [name]).get(name)):
        if failure := build_with_dkms(machine, source, release):
            return failure
        done = machine.run(["modprobe", name], timeout=timeout)
    return (done.stderr.strip() or f"modprobe exited with {done.rc}") if done.rc else None


def _name_of(file: str) -> str:
    return found[1].replace("-", "_") if (found := _FILE.fullmatch(file)) else ""
