"""The one question before every reboot: will the next boot work?"""

from __future__ import annotations

import re

from ..._host.boot_loader import read_menu
from ..._host.kernels import file_size, initramfs_of, installed_releases, next_release, running_release
from ..._host.machine import Machine
from ..._host.model.boot_menu import Menu
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.other_modules import loaded_other_modules, module_files, unmounted_file_systems
from ..._host.recording import recorded
from ..._host.session import Session
from ..driver.planning import driver_boot_problems


def next_boot_problems(session: Session, host: Host) -> tuple[str, ...]:
    return boot_problems(session, host, next_release(session.machine))


def boot_problems(session: Session, host: Host, release: str) -> tuple[str, ...]:
    """Why the host would not come up on this kernel, or would come up without something that it has now."""
    return (*kernel_problems(session.machine, release), *driver_boot_problems(session, host, release))


@recorded("kernel_problems")
def kernel_problems(machine: Machine, release: str) -> tuple[str, ...]:
    """Those that no change to the driver would mend."""
    problems = []
    if files := missing_boot_files(machine, release):
        problems.append(f"Kernel {release} would not boot, since /boot lacks {listed(files)}.")
    if modules := missing_modules(machine, release):
        problems.append(f"Kernel {release} lacks these modules, which the host is using: {listed(modules)}.")
    return tuple(problems)


def missing_boot_files(machine: Machine, release: str) -> list[str]:
    """An empty initramfs is what a full disk leaves. A host that runs without one needs none."""
    menu = read_menu(machine)
    choice = menu.choice_of(release) if menu else None
    if (gone := _removed_default(machine, menu)) and release == next_release(machine):
        return [gone]
    entries = (menu.next_entry, menu.entry_for(choice) if choice else None) if menu else ()
    entry = next((each for each in entries if each and each.release == release), None)
    if entry and not machine.exists(f"/boot/{entry.image}"):
        return [entry.image]
    if entry and entry.initramfs:
        return [f"its initramfs {name}" for name in entry.initramfs if not file_size(machine, f"/boot/{name}")]
    if not _needs_initramfs(machine, release) or (not entry and file_size(machine, initramfs_of(machine, release))):
        return []
    return ["an initramfs for it" + " in GRUB's menu" * bool(initramfs_of(machine, release))]


def _removed_default(machine: Machine, menu: Menu | None) -> str | None:
    """A menu that was not written anew when its kernel was removed. GRUB names the image that it has booted."""
    image = menu.next_entry.image if menu and menu.next_entry else ""
    is_gone = image.startswith("vmlinuz-") and not machine.exists(f"/boot/{image}")
    return image if is_gone and "BOOT_IMAGE=" in (machine.read("/proc/cmdline") or "") else None


def _needs_initramfs(machine: Machine, release: str) -> bool:
    """The running kernel shows it, unless it was removed to make room. No kernel finds a root by its UUID itself."""
    running, installed = running_release(machine), installed_releases(machine)
    if running in installed or release not in installed:
        return initramfs_of(machine, running) is not None
    return re.search(r"\broot=(UUID=|LABEL=|ZFS=|/dev/mapper/)", machine.read("/proc/cmdline") or "") is not None


def modules_to_carry(machine: Machine) -> dict[str, str]:
    """Those in use, with their files. One that was loaded from elsewhere can be judged only after the boot."""
    running, loaded = running_release(machine), loaded_other_modules(machine)
    files = module_files(machine, running, {*loaded, *unmounted_file_systems(machine)})
    top = f"/lib/modules/{running}"
    return {
        name: path
        for name, path in files.items()
        if name in loaded or not (path == top or path.startswith(f"{top}/kernel/"))
    }


def missing_modules(machine: Machine, release: str) -> list[str]:
    if release == running_release(machine):
        return []
    needed = modules_to_carry(machine)
    return sorted(set(needed) - set(module_files(machine, release, needed)))


@recorded("unjudged_modules")
def unjudged_modules(machine: Machine) -> tuple[str, ...]:
    """As warnings, for a plan with a reboot."""
    names = sorted(set(loaded_other_modules(machine)) - set(modules_to_carry(machine)))
    said = (
        f"These modules were not loaded from /lib/modules, so only the reboot shows if they come back: {listed(names)}."
    )
    return (said,) if names else ()
