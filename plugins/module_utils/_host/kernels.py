"""The running kernel, the one that will boot next, and the nvidia module that each has on disk."""

from __future__ import annotations

import re

from .machine import Machine
from .model.system import BLACKLIST_FILE, OPTIONS_FILE, Kernel
from .model.versions import is_version, numeric

# Debian renames the module, and loads it through an alias.
_MODULE_NAMES = ("nvidia", "nvidia-current", "nvidia-current-open")


def running_release(machine: Machine) -> str:
    return machine.value("/proc/sys/kernel/osrelease") or "unknown"


def next_release(machine: Machine) -> str:
    """The kernel that GRUB's settings name, or else the newest, which is GRUB's default."""
    releases = [path.removeprefix("/boot/vmlinuz-") for path in machine.glob("/boot/vmlinuz-[1-9]*")]
    entry = _chosen_entry(machine)
    named = [release for release in releases if release in entry]
    if named:
        return max(named, key=len)
    return max(releases, key=numeric, default=running_release(machine))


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
        fields = dict(re.findall(r"^(\w+):\s+(.*)", machine.run(["modinfo", "-k", release, name]).stdout, re.M))
        if is_version(fields.get("version", "")):
            return fields["version"], "open" if "GPL" in fields.get("license", "") else "proprietary"
    return None, None


def initramfs_of(machine: Machine, release: str) -> str | None:
    paths = (f"/boot/initrd.img-{release}", f"/boot/initramfs-{release}.img")
    return next((path for path in paths if machine.exists(path)), None)


def _chosen_entry(machine: Machine) -> str:
    saved = (machine.read("/boot/grub/grubenv") or "") + (machine.read("/boot/grub2/grubenv") or "")
    variables = dict(re.findall(r"^(\w+)=(.+)", saved, re.M))
    files = ("/etc/default/grub", *machine.glob("/etc/default/grub.d/*.cfg"))
    defaults = re.findall(r"^GRUB_DEFAULT=[\"']?([^\"'\n]*)", "\n".join(machine.read(f) or "" for f in files), re.M)
    default = defaults[-1] if defaults else "saved"
    entry: str = variables.get("next_entry") or (variables.get("saved_entry", "") if default == "saved" else default)
    position = re.fullmatch(r"1>(\d+)", entry)
    if position:
        # A place in the "Advanced options" submenu, whose entries are the indented ones.
        titles: list[str] = re.findall(r"^\s+menuentry (.*)", machine.read("/boot/grub/grub.cfg") or "", re.M)
        return "".join(titles[int(position[1]) :][:1])
    return entry


def _modified(machine: Machine, path: str | None) -> int:
    return machine.path(path).stat().st_mtime_ns if path and machine.exists(path) else 0
