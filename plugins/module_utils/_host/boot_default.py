"""What decides which kernel is GRUB's default, and our own pin, which keeps a kernel that works in that place."""

from __future__ import annotations

import shlex
from collections.abc import Callable
from dataclasses import asdict, dataclass

from . import store
from .boot_loader import SETTINGS, config_path, environment_path, read_menu, setting
from .kernels import installed_releases, next_release
from .machine import Machine
from .model.boot_menu import Menu
from .model.errors import GpufleetError
from .model.versions import numeric

_PIN_FILE = f"{SETTINGS}.d/zz-gpufleet-kernel.cfg"
_SAVED_LINE = "GRUB_DEFAULT=saved  # Set by gpufleet.nvidia, to choose the kernel.\n"
_KERNEL_SETTINGS = "/etc/sysconfig/kernel"
_TIMEOUT = 600
# Why a kernel is passed over: the host was taken back from it, it lacks something, or the operator has named another.
GIVEN_UP, UNREADY, NAMED = "given up", "unready", "named"


@dataclass(frozen=True)
class Pin:
    release: str
    # The kernel that would boot without it.
    passed_over: str
    cause: str


def read_pin(machine: Machine) -> Pin | None:
    """None once somebody has chosen another default."""
    stored = store.load(machine, store.KERNEL)
    if not stored or stored["release"] != next_release(machine):
        return None
    return Pin(stored["release"], stored["passed_over"], stored["cause"])


def why_not_default(machine: Machine, release: str) -> str | None:
    is_installed, menu = release in installed_releases(machine), read_menu(machine)
    if is_installed and next_release(machine) == release:
        return None
    if pin := read_pin(machine):
        return _why_pinned(pin, release) if is_installed else None
    if menu is None:
        newer = [each for each in installed_releases(machine) if numeric(each) > numeric(release)]
        return f"Kernel {newer[-1]} is newer." if newer else None
    if is_installed and menu.one_time_choice:
        return f"next_entry in GRUB's environment chooses {next_release(machine)} for the next boot."
    if is_installed and not menu.choice_of(release):
        return "GRUB's menu has no entry for it."
    return _why_chosen(machine, menu, is_installed=is_installed) or _why_not_first(machine, menu, release)


def why_cannot_choose(machine: Machine, release: str) -> str | None:
    if release not in installed_releases(machine):
        return "It is no longer installed."
    if (menu := read_menu(machine)) is None:
        return "The host has no GRUB, so choose it in its boot loader."
    return None if menu.choice_of(release) else "GRUB's menu has no entry for it."


def make_default(machine: Machine, release: str, cause: str = NAMED) -> None:
    """Ends our pin, and makes another only if GRUB would not boot this kernel without."""
    earlier, upcoming, menu = read_pin(machine), next_release(machine), read_menu(machine)
    if upcoming == release and not (menu and menu.one_time_choice):
        if not (earlier or machine.exists(_PIN_FILE)):
            machine.remove(store.KERNEL)
        return
    why, config = why_cannot_choose(machine, release), config_path(machine)
    if why or not (config and menu):
        raise GpufleetError(f"Kernel {release} cannot be made the default. {why or 'The host has no GRUB menu.'}")

    def note(passed_over: str) -> None:
        """Before the act, so that no pin is ever without its cause."""
        is_same = earlier and earlier.passed_over == passed_over and earlier.cause == GIVEN_UP
        store.save(machine, store.KERNEL, asdict(Pin(release, passed_over, GIVEN_UP if is_same else cause)))

    tool = "grub2" if machine.which("grub2-editenv") else "grub"
    if menu.one_time_choice:
        machine.run([f"{tool}-editenv", environment_path(config), "unset", "next_entry"]).check()
    machine.remove(store.KERNEL)
    (_choose_saved_entry if tool == "grub2" else _choose_in_settings)(machine, config, menu, release, note)
    if (chosen := next_release(machine)) != release:
        raise GpufleetError(f"Kernel {release} was made the default, but GRUB's files still lead to {chosen}.")


def _choose_saved_entry(machine: Machine, config: str, menu: Menu, release: str, note: Callable[[str], None]) -> None:
    """Red Hat's way. It is no pin for the newest kernel, whose package would have done the same."""
    if release != (newest := installed_releases(machine)[-1]):
        note(newest)
    machine.run(["grub2-editenv", environment_path(config), "set", f"saved_entry={menu.choice_of(release)}"]).check()
    if next_release(machine) != release:
        machine.rewrite(SETTINGS, f"{(machine.read_exactly(SETTINGS) or '').rstrip()}\n{_SAVED_LINE}")
        machine.run(["grub2-mkconfig", "-o", config], timeout=_TIMEOUT).check()


def _choose_in_settings(machine: Machine, config: str, menu: Menu, release: str, note: Callable[[str], None]) -> None:
    """Debian's way, which leaves the operator's own settings as they are."""
    write_config = ["grub-mkconfig", "-o", config]
    if machine.exists(_PIN_FILE):
        machine.remove(_PIN_FILE)
        machine.run(write_config, timeout=_TIMEOUT).check()
    if (upcoming := next_release(machine)) != release:
        note(upcoming)
        heading = "# Written by gpufleet.nvidia. gpu_maintain removes it once a newer kernel can boot.\n"
        machine.write(_PIN_FILE, f"{heading}GRUB_DEFAULT={shlex.quote(menu.choice_of(release) or '')}\n")
        machine.run(write_config, timeout=_TIMEOUT).check()


def _why_pinned(pin: Pin, release: str) -> str:
    said = f"The collection keeps {pin.release} as the default"
    if pin.cause == GIVEN_UP and release == pin.passed_over:
        return f"{said}, since the host was taken back from {release}. To try it again, name it in gpu_maintain_kernel."
    return f"{said}, in place of {pin.passed_over}."


def _why_chosen(machine: Machine, menu: Menu, *, is_installed: bool) -> str | None:
    """If the default is one certain kernel, and not whichever comes first."""
    choice, default = menu.lasting_choice, setting(machine, "GRUB_DEFAULT")
    is_saved = menu.is_saved
    # The package of a new kernel has grub.cfg written anew, from settings that may have changed since.
    if default and not (is_installed or menu.has_boot_entries):
        is_saved = default[0] == "saved"
        choice = (menu.variables.get("saved_entry") or "0") if is_saved else default[0]
    entry = menu.entry_for(choice)
    if entry is None or choice in ("0", "1>0") or (entry is menu.items[0] and not menu.has_boot_entries):
        return None
    named = entry.release or entry.title
    if not is_saved:
        return f"GRUB_DEFAULT in {default[1] if default else SETTINGS} names {named}."
    if is_installed or not machine.which("grub2-editenv"):
        return f"saved_entry in GRUB's environment names {named}."
    if "UPDATEDEFAULT=no" in (machine.read(_KERNEL_SETTINGS) or "").replace('"', "").split():
        return f"UPDATEDEFAULT in {_KERNEL_SETTINGS} keeps {named} as the default."
    return None


def _why_not_first(machine: Machine, menu: Menu, release: str) -> str | None:
    installed = installed_releases(machine)
    top, order = setting(machine, "GRUB_TOP_LEVEL"), setting(machine, "GRUB_FLAVOUR_ORDER")
    first = menu.items[0].release if menu.items else None
    if top and first != release and top[0].endswith(f"-{first}"):
        return f"GRUB_TOP_LEVEL in {top[1]} names {first}."
    flavours = order[0].split() if order else []

    def rank(each: str) -> tuple[int, tuple[int, ...]]:
        places = (place for place, flavour in enumerate(flavours) if each.endswith(f"-{flavour}"))
        return -next(places, len(flavours)), numeric(each)

    best = max((release, *installed), key=rank)
    if order and rank(best)[0] > rank(release)[0]:
        return f"GRUB_FLAVOUR_ORDER in {order[1]} puts {best} first."
    if release in installed:
        return f"The first entry of GRUB's menu is {first or 'no installed kernel'}."
    return None if best == release or (menu.is_saved and menu.has_boot_entries) else f"Kernel {best} is newer."
