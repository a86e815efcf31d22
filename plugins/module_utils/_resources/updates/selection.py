"""Chooses the updates to make, and gives each that is left out its cause."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace

from ..._host.distribution import installed_versions
from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.packages import Package
from ..._host.model.versions import numeric
from ..._packages.manager import PackageManager
from ..._packages.model import FROZEN, PackageChange, PackageRequest, Upgrade, Withheld
from ..driver.model.system import System
from .left import kernel_left
from .model import NewKernel, WantedUpdates, is_of_scheduler, is_rpm_part, new_kernel, supersedes

_OF_SCHEDULER = "A scheduler's version has to fit its controller's. To update it, set gpu_maintain_scheduler."
_CAME_LATE = "Their updates came out after this host's turn had begun. The next maintenance makes them."


class Selection:
    """`upgrade` is the transaction, and `changes` what it does. `left` is what it leaves out."""

    def __init__(self, manager: PackageManager, wanted: WantedUpdates, frozen: Mapping[str, str]) -> None:
        self._manager, self._wanted, self._never = manager, wanted, frozen
        self.upgrade = Upgrade(wanted.scope == "security", frozen)
        self.changes: tuple[PackageChange, ...] = ()
        self.left: tuple[Withheld, ...] = ()
        if wanted.scope != "none":
            self.changes = manager.simulate_upgrade(self.upgrade)
            # A priority above 1000 would have apt lower a package.
            self._leave_out(lambda change: change.forced or self._is_of_scheduler(change.name))
            self.left = tuple(self._explained(manager.withheld(self.upgrade, self.changes)))

    def leave_out_kernel(self, kernel: NewKernel) -> None:
        if self.changes:
            self._freeze({each.name: None for each in kernel.packages})

    def keep_to(self, planned: Mapping[str, str | None]) -> tuple[Withheld, ...]:
        """Only these versions have passed the plan, its approval and the canary."""
        late = self._leave_out(lambda change: change.after not in (None, change.before, planned.get(change.name)))
        return tuple(Withheld(each.name, each.before, _CAME_LATE, True) for each in late if each.before)

    def _leave_out(self, is_unwanted: Callable[[PackageChange], object]) -> list[PackageChange]:
        dropped: list[PackageChange] = []
        while fresh := [each for each in self.changes if is_unwanted(each) and _base(each) not in self.upgrade.frozen]:
            dropped += fresh
            self._freeze({_base(each): each.before for each in fresh})
        return dropped

    def _freeze(self, versions: Mapping[str, str | None]) -> None:
        self.upgrade = replace(self.upgrade, frozen={**self.upgrade.frozen, **versions})
        self.changes = self._manager.simulate_upgrade(self.upgrade)

    def _is_of_scheduler(self, name: str) -> bool:
        return is_of_scheduler(name) and not self._wanted.has_scheduler

    def _explained(self, withheld: Iterable[Withheld]) -> Iterable[Withheld]:
        """The driver's packages are never asked for."""
        for each in withheld:
            if self._is_of_scheduler(each.name):
                yield replace(each, cause=_OF_SCHEDULER, is_chosen=True)
            elif each.name.partition(":")[0] not in self._never and each.cause != FROZEN:
                yield each


def named_kernel(manager: PackageManager, system: System, release: str, pin: Mapping[str, str]) -> NewKernel:
    """It gets the packages that the running kernel has."""
    distribution, running = system.distribution, system.running.release
    install: dict[str, str | None]
    if distribution.family == "rpm":
        own, version = (each.rpartition(".")[0] for each in (running, release))
        parts = (each for each in system.installed.packages if is_rpm_part(each.name) and each.version.endswith(own))
        install = dict.fromkeys(f"{each.name}-{version}" for each in parts)
    else:
        of_running = (name for name in installed_versions(manager.machine, distribution) if name.endswith(running))
        names = (name.replace(running, release) for name in of_running if "nvidia" not in name.removesuffix(running))
        install = dict.fromkeys(name for name in names if name.startswith("linux-"))
    try:
        changes = manager.simulate(PackageRequest(install, pin=pin)) if install else ()
    except Refused as refusal:
        raise Refused(f"gpu_maintain_kernel is {release}, which cannot be installed. {refusal}") from None
    kernel = new_kernel(changes or (), distribution)
    if kernel is None or kernel.release != release:
        raise Refused(
            f"gpu_maintain_kernel is {release}, and no repository of the host has that kernel. "
            f"Write it as `uname -r` prints it, such as {running}."
        )
    if strays := [each.name for each in changes or () if each.forced]:
        raise Refused(f"Kernel {release} needs another version of {listed(strays)}, which is held or is newer.")
    return kernel


def unfollowed_kernel(system: System, offers: Sequence[Package]) -> tuple[Withheld, ...]:
    """With apt, only a metapackage brings the next kernel."""
    upcoming = system.next_boot.release
    metapackages = (each for each in offers if re.match(r"linux-image-(?!unsigned-)[a-z]", each.name))
    images = ((each.name, name.removeprefix("linux-image-")) for each in metapackages for name in each.depends)
    later = sorted((pair for pair in images if supersedes(pair[1], upcoming)), key=lambda pair: (len(pair[0]), pair))
    # Ubuntu has several series for one flavour, and a metapackage for each.
    plain = f"linux-image-{re.sub(r'^[^a-z]*', '', upcoming)}"
    fitting = [(name, image) for name, image in later if name == plain or numeric(image)[:2] == numeric(upcoming)[:2]]
    if not fitting or any(system.installed.get(name) for name, _image in later):
        return ()
    follower, newest = max(fitting, key=lambda pair: numeric(pair[1]))
    if system.installed.get(f"linux-image-{newest}"):
        return ()
    why = f"Kernel {newest} is not installed, since the host lacks the package {follower}, which brings new kernels."
    return (kernel_left(newest, f"{why} Install that, or set gpu_maintain_kernel.", is_chosen=True),)


def _base(change: PackageChange) -> str:
    return change.name.partition(":")[0].removesuffix(".i686")
