"""The running kernel, the one that will boot next, and the nvidia module that each has on disk."""

from __future__ import annotations

import re

from .machine import Machine
from .model.system import BLACKLIST_FILE, OPTIONS_FILE, Kernel
from .model.versions import is_version, numeric
from .recording import recorded

# Debian renames the module, and loads it through an alias.
_MODULE_NAMES = ("nvidia", "nvidia-current", "nvidia-current-open")


@recorded("running_kernel")
def running_release(machine: Machine) -> str:
    return machine.value("/proc/sys/kernel/osrelease") or "unknown"


def installed_releases(machine: Machine) -> list[str]:
    """Oldest first."""
    return sorted((path.removeprefix("/boot/vmlinuz-") for path in machine.glob("/boot/vmlinuz-[1-9]*")), key=numeric)


@recorded("next_kernel")
def next_release(machine: Machine) -> str:
    """The kernel that GRUB's files lead to. Where they cannot be read, it is taken to be the newest."""
    releases = installed_releases(machine)
    if releases[1:]:
        from .boot_loader import read_menu  # With one kernel there is no choice, and every run asks this.

        if (menu := read_menu(machine)) and (entry := menu.next_entry):
            # An entry of somebody's own may name the link /boot/vmlinuz.
            linked = (machine.link(f"/boot/{entry.image}") or "").rpartition("vmlinuz-")[2]
            if release := linked or entry.release:
                return release
    return releases[-1] if releases else running_release(machine)


def why_not_next(machine: Machine, release: str) -> str | None:
    """None if this kernel boots next, or will once it is installed."""
    from .boot_default import why_not_default

    return why_not_default(machine, release)


def read_kernel(machine: Machine, release: str) -> Kernel:
    version, flavour = module_on_disk(machine, release)
    built = _modified(machine, initramfs_of(machine, release))
    return Kernel(
        release,
        has_headers=machine.exists(f"/lib/modules/{release}/build/"),
        module=version,
        flavour=flavour,
        compiler=compiler_of(machine, release),
        initramfs_is_stale=any(0 < built < _modified(machine, path) for path in (OPTIONS_FILE, BLACKLIST_FILE)),
    )


def compiler_of(machine: Machine, release: str) -> int | None:
    built_by = re.search(r"^CONFIG_GCC_VERSION=(\d+)\d{4}$", machine.read(f"/boot/config-{release}") or "", re.M)
    return int(built_by[1]) if built_by else None


def module_on_disk(machine: Machine, release: str) -> tuple[str | None, str | None]:
    """The version and flavour of the module that modprobe would load."""
    if not machine.which("modinfo"):
        return None, None
    for name in _MODULE_NAMES:
        fields = dict(re.findall(r"^(\w+):\s+(.*)", machine.ask("modinfo", "-k", release, name).stdout, re.M))
        if is_version(fields.get("version", "")):
            return fields["version"], "open" if "GPL" in fields.get("license", "") else "proprietary"
    return None, None


def initramfs_of(machine: Machine, release: str) -> str | None:
    paths = (f"/boot/initrd.img-{release}", f"/boot/initramfs-{release}.img")
    return next((path for path in paths if machine.exists(path)), None)


def file_size(machine: Machine, path: str | None) -> int:
    return machine.path(path).stat().st_size if path and machine.exists(path) else 0


def _modified(machine: Machine, path: str | None) -> int:
    return machine.path(path).stat().st_mtime_ns if path and machine.exists(path) else 0
