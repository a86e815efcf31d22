"""Gives a kernel what its boot takes besides the driver: room in /boot, an initramfs and the host's other modules."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Mapping

from ..._host import other_modules
from ..._host.boot_loader import config_path
from ..._host.boot_room import lack_of_room
from ..._host.kernels import installed_releases, running_release
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.gpu import listed
from ..._packages.manager import PackageManager
from ..._packages.model import PackageRequest
from .model import Unready
from .readiness import kernel_problems, missing_boot_files, missing_modules, modules_to_carry

_TIMEOUT = 3600


def plan_provision(manager: PackageManager, release: str, pin: Mapping[str, str]) -> dict[str, str | None]:
    """The packages that bring this kernel's other modules. Raises Unready for what is certain to be lacking."""
    machine, running = manager.machine, running_release(manager.machine)
    is_new = release not in (running, *installed_releases(machine))
    if (is_new or missing_boot_files(machine, release)) and (why := lack_of_room(machine, for_kernel=is_new)):
        raise Unready(why)
    files, missing = modules_to_carry(machine), missing_modules(machine, release)
    built, packages, lacking = other_modules.dkms_sources(machine, running, missing), dict[str, None](), []
    for name in (each for each in missing if each not in built):
        owner = _owner(manager, files[name])
        counterpart = _counterpart(owner, running, release) if owner else None
        if counterpart and (counterpart in packages or _is_on_offer(manager, counterpart, pin)):
            packages[counterpart] = None
        elif counterpart:
            lacking.append(f"{name} (no repository has {counterpart})")
        # A package of another name may have an update for the kernel, or a module that suits both.
        elif not owner and "/weak-updates/" not in files[name]:
            lacking.append(f"{name} (neither a package nor DKMS has made it)")
    if lacking:
        raise Unready(f"It would lack these modules, which the host is using: {listed(lacking)}.")
    return dict(packages)


def uses_dkms(machine: Machine, release: str) -> bool:
    """For one of the other modules that this kernel lacks."""
    return bool(other_modules.dkms_sources(machine, running_release(machine), missing_modules(machine, release)))


def provide(manager: PackageManager, release: str, pin: Mapping[str, str], require_idle: Callable[[], None]) -> None:
    """Makes what the packages' scripts have not. Raises if the kernel still could not boot as the host needs."""
    machine, running, said = manager.machine, running_release(manager.machine), []
    sources = other_modules.dkms_sources(machine, running, missing_modules(machine, release))
    said += [other_modules.build_with_dkms(machine, source, release) for source in dict.fromkeys(sources.values())]
    files = modules_to_carry(machine)
    if owners := {_owner(manager, files[name]) for name in missing_modules(machine, release)} - {None}:
        require_idle()
        _update(manager, sorted(map(str, owners)), pin)
    if missing_boot_files(machine, release):
        said += [lack_of_room(machine, for_kernel=False) or _make_initramfs(manager, release)]
    if problems := kernel_problems(machine, release):
        raise Unready(" ".join(filter(None, (*problems, *said))))


def _make_initramfs(manager: PackageManager, release: str) -> str | None:
    machine, on_rpm = manager.machine, manager.distribution.family == "rpm"
    command = ["dracut", "--force", "--kver", release] if on_rpm else ["update-initramfs", "-c", "-k", release]
    try:
        machine.run(command, timeout=_TIMEOUT).check()
        if not on_rpm and (config := config_path(machine)):
            machine.run(["grub-mkconfig", "-o", config], timeout=_TIMEOUT).check()
    except GpufleetError as error:
        return str(error)
    return None


def _owner(manager: PackageManager, path: str) -> str | None:
    """On RPM systems, the name of a kernel's own package comes with its version."""
    machine = manager.machine
    if manager.distribution.family == "rpm":
        target = machine.link(path) or path  # A weak update is a link to the module of another kernel.
        done = machine.run(["rpm", "--query", "--file", target, "--queryformat", r"%{NAME} %{VERSION}-%{RELEASE}\n"])
        if done.rc:
            return None
        name, version = done.stdout.split()[:2]
        return f"{name}-{version}" if running_release(machine).startswith(f"{version}.") else name
    done = machine.run(["dpkg-query", "--search", path, f"/usr{path}"])
    return re.split("[:,]", done.stdout)[0] or None


def _counterpart(package: str, running: str, release: str) -> str | None:
    """The same package for the other kernel, if the name has the release in it, or the start of the release."""
    old, new = running.split("."), release.split(".")
    for cut in range(len(old) - 2):
        ours, theirs = (".".join(parts[: len(parts) - cut]) for parts in (old, new))
        if "-" in ours and ours in package and ours != theirs:
            return package.replace(ours, theirs)
    return None


def _is_on_offer(manager: PackageManager, name: str, pin: Mapping[str, str]) -> bool:
    try:
        manager.simulate(PackageRequest({name: None}, pin=pin))
    except Refused:
        return False
    return True


def _update(manager: PackageManager, names: list[str], pin: Mapping[str, str]) -> None:
    with contextlib.suppress(GpufleetError):  # What counts is what the kernel has afterwards.
        manager.transact(PackageRequest(dict.fromkeys(names), pin=pin))
