"""Reads the boot loader's own files, since its settings take effect only through them."""

from __future__ import annotations

import re

from .machine import Machine
from .model.boot_menu import Menu, parse_menu

SETTINGS = "/etc/default/grub"
# On RHEL 8 with UEFI the whole configuration is on the EFI partition. Elsewhere that holds only a pointer.
_CONFIGS = ("/boot/grub/grub.cfg", "/boot/grub2/grub.cfg", "/boot/efi/EFI/*/grub.cfg")
# systemd-boot leaves its name here, in UTF-16.
_LOADER_INFO = "/sys/firmware/efi/efivars/LoaderInfo-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f"


def config_path(machine: Machine) -> str | None:
    """A host that has moved to systemd-boot may still have GRUB's files."""
    is_from_grub = "BOOT_IMAGE=" in (machine.read("/proc/cmdline") or "")
    if not is_from_grub and "systemd-boot" in (machine.read(_LOADER_INFO) or "").replace("\0", ""):
        return None
    paths = (path for pattern in _CONFIGS for path in machine.glob(pattern))
    return next((path for path in paths if re.search(r"menuentry |blscfg", machine.read(path) or "")), None)


def environment_path(config: str) -> str:
    return f"{config.rpartition('/')[0]}/grubenv"


def read_menu(machine: Machine) -> Menu | None:
    """None without GRUB, and for a user who may not read its files."""
    if not (config := config_path(machine)):
        return None
    entries = {
        path.rpartition("/")[2].removesuffix(".conf"): machine.read(path) or ""
        for path in machine.glob("/boot/loader/entries/*.conf")
    }
    return parse_menu(machine.read(config) or "", machine.read(environment_path(config)) or "", entries)


def setting(machine: Machine, name: str) -> tuple[str, str] | None:
    """The value that counts when grub.cfg is next written, and the file that gives it."""
    found = None
    for path in (SETTINGS, *machine.glob(f"{SETTINGS}.d/*.cfg")):
        for value in re.findall(rf"^\s*(?:export )?{name}=(\"[^\"]*\"|'[^']*'|\S*)", machine.read(path) or "", re.M):
            found = value.strip("\"'"), path
    return found if found and found[0] else None
