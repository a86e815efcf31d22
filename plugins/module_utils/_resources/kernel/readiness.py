"""The one question before every reboot: will the next boot work?"""

from __future__ import annotations

from ..._host.boot_loader import read_menu
from ..._host.kernels import file_size, initramfs_of, next_release, running_release
from ..._host.machine import Machine
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.other_modules import loaded_other_modules, module_files
from ..._host.session import Session
from ..driver.planning import driver_boot_problems


def next_boot_problems(session: Session, host: Host) -> tuple[str, ...]:
    return boot_problems(session, host, next_release(session.machine))


def boot_problems(session: Session, host: Host, release: str) -> tuple[str, ...]:
    """Why the host would not come up on this kernel, or would come up without something that it has now."""
    return (*kernel_problems(session.machine, release), *driver_boot_problems(session, host, release))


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
    entries = (menu.next_entry, menu.entry_for(choice) if choice else None) if menu else ()
    entry = next((each for each in entries if each and each.release == release), None)
    if entry and not machine.exists(f"/boot/{entry.image}"):
        return [entry.image]
    if entry and entry.initramfs:
        return [f"its initramfs {name}" for name in entry.initramfs if not file_size(machine, f"/boot/{name}")]
    is_needed = initramfs_of(machine, running_release(machine)) is not None
    if not is_needed or (not entry and file_size(machine, initramfs_of(machine, release))):
        return []
    return ["an initramfs for it" + " in GRUB's menu" * bool(initramfs_of(machine, release))]


def modules_to_carry(machine: Machine) -> dict[str, str]:
    """Those in use, with their files. One that was loaded from elsewhere can be judged only after the boot."""
    return module_files(machine, running_release(machine), loaded_other_modules(machine))


def missing_modules(machine: Machine, release: str) -> list[str]:
    if release == running_release(machine):
        return []
    needed = modules_to_carry(machine)
    return sorted(set(needed) - set(module_files(machine, release, needed)))


def unjudged_modules(machine: Machine) -> tuple[str, ...]:
    """As warnings, for a plan with a reboot."""
    names = sorted(set(loaded_other_modules(machine)) - set(modules_to_carry(machine)))
    said = (
        f"These modules were not loaded from /lib/modules, so only the reboot shows if they come back: {listed(names)}."
    )
    return (said,) if names else ()
