"""Asks the package manager what a maintenance would bring. Nothing that lasts is written."""

from __future__ import annotations

import contextlib
import os
from dataclasses import replace

from ..._host.boot_default import UNREADY, read_pin, why_cannot_choose
from ..._host.boot_loader import config_path
from ..._host.kernels import installed_releases, read_kernel, why_not_next
from ..._host.machine import Machine
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan
from ..._host.model.system import Kernel
from ..._host.model.versions import numeric
from ..._packages.model import Withheld
from ..._packages.repositories import Repositories
from ..driver.model.system import System
from ..driver.plan.headers import headers_for
from ..driver.system.toolchain import read_toolchain
from ..kernel.provision import plan_provision, uses_dkms
from ..kernel.readiness import kernel_problems, missing_modules
from .left import kernel_left, not_booted, plan_left, read_note
from .model import Module, NewKernel, Update, WantedUpdates, new_kernel, supersedes
from .plan import frozen_packages, lacks_module, no_module, plan_module, plan_updates, review_updates
from .reloading import reload_risk
from .selection import Selection, named_kernel, unfollowed_kernel


class Planning:
    """`left` is what the plan leaves out. It is None if no repository was asked."""

    def __init__(self, host: Host, system: System, repositories: Repositories, wanted: WantedUpdates) -> None:
        self._host, self._system, self._repositories, self._wanted = host, system, repositories, wanted
        self._machine = repositories.machine
        self._frozen = {**frozen_packages(system.installed, with_toolkit=wanted.freezes_toolkit), **wanted.frozen}
        self.left: tuple[Withheld, ...] | None = None

    def plan(self, *, has_had_kernel: bool) -> Plan:
        system, wanted = self._system, self._wanted
        is_asked = wanted.scope != "none" or wanted.kernel not in (None, system.next_boot.release)
        is_unready = lacks_module(self._host, system) or kernel_problems(self._machine, system.next_boot.release)
        if not (is_asked or is_unready or self._passed_over()):
            return Plan()
        if system.distribution.family is None:
            raise Refused(f"Packages cannot be updated on {system.distribution.name}: that needs apt or dnf.")
        manager = self._repositories.manager
        locked = manager.use_latest_release() if is_asked else ()
        offers, trouble = manager.offers()
        if trouble and wanted.scope != "none":
            why = f"It cannot be told which updates the host lacks. {' '.join(trouble)}"
            self.left = (Withheld("repositories", None, why),)
            return Plan(refusals=(why,))
        selection = Selection(manager, wanted, self._frozen)
        update, notes = self._the_rest(selection) if has_had_kernel else self._with_kernel(selection, offers)
        review_updates(selection.changes)
        boots, notes = self._boots(update, notes)
        update = replace(
            update,
            upgrade=selection.upgrade if selection.changes else None,
            changes=selection.changes,
            left=tuple(dict.fromkeys((*locked, *update.left))),
            withheld=selection.left,
            will_reboot=wanted.consent.reboot and bool(boots or wanted.always_reboots or self._awaits_kernel()),
        )
        self.left = (*update.left, *selection.left)
        plan = plan_updates(self._host, update, boots, may_reboot=wanted.consent.reboot)
        return plan + notes + plan_left(self.left) + self._guard_reload(update)

    def _with_kernel(self, selection: Selection, offers: tuple[Package, ...]) -> tuple[Update, Plan]:
        host, system, named = self._host, self._system, self._wanted.kernel
        kernel, left = self._choose_kernel(selection, offers)
        self._require_choosable(is_new=bool(kernel))
        if kernel:
            try:
                module = _module(host, _with_kernel(system, kernel), self._repositories, offers)
                pin = read_pin(self._machine)
                ends_pin = kernel.release if pin and supersedes(kernel.release, pin.release) else None
                return Update(None, kernel, module, named or ends_pin, left=left), Plan()
            except Refused as refusal:
                left += (kernel_left(kernel.release, no_module(host, kernel.release, refusal, is_installed=False)),)
                selection.leave_out_kernel(kernel)
        default = named if named != system.next_boot.release and not kernel else None
        if default := default or self._passed_over():
            system = replace(system, next_boot=read_kernel(self._machine, default))
        try:
            return Update(None, None, _module(host, system, self._repositories, offers), default, left=left), Plan()
        except Refused as refusal:
            why = no_module(host, system.next_boot.release, refusal, is_installed=not default)
            return Update(None, left=left), Plan(shortfalls=(why,))

    def _passed_over(self) -> str | None:
        """A kernel that an earlier run could not make ready. Each maintenance tries it again, or its successor."""
        pin = None if self._wanted.kernel else read_pin(self._machine)
        if not pin or pin.cause != UNREADY:
            return None
        releases = installed_releases(self._machine)
        due = (each for each in releases if each == pin.passed_over or supersedes(each, pin.passed_over))
        return max(due, key=numeric, default=None)

    def _require_choosable(self, *, is_new: bool) -> None:
        """Before the drain. Without GRUB, only a new kernel that is the newest takes the default."""
        machine, named = self._machine, self._wanted.kernel
        if named is None or named == self._system.next_boot.release:
            return
        if not is_new:
            why = why_cannot_choose(machine, named)
        elif not config_path(machine) and (why := why_not_next(machine, named)):
            why += " The host has no GRUB."
        else:
            return
        # Only root may read GRUB's files on some systems.
        if why and os.geteuid() == 0:
            raise Refused(f"gpu_maintain_kernel is {named}, which cannot be made the default. {why}")

    def _choose_kernel(
        self, selection: Selection, offers: tuple[Package, ...]
    ) -> tuple[NewKernel | None, tuple[Withheld, ...]]:
        """The one to install, and a later one that is left out."""
        system, named = self._system, self._wanted.kernel
        newest = new_kernel(selection.changes, system.distribution, self._is_to_boot)
        if named is None:
            is_settled = self._wanted.scope == "none" or (newest and self._is_to_boot(newest.release))
            return newest, () if is_settled else unfollowed_kernel(system, offers)
        if newest and newest.release == named:
            return newest, ()
        left: tuple[Withheld, ...] = ()
        if newest:
            why = f"Kernel {newest.release} is not installed, since gpu_maintain_kernel is {named}."
            left = (kernel_left(newest.release, why, is_chosen=True),)
            selection.leave_out_kernel(newest)
        if self._machine.exists(f"/boot/vmlinuz-{named}"):
            return None, left
        return named_kernel(self._repositories.manager, system, named, self._frozen), left

    def _is_to_boot(self, release: str) -> bool:
        machine, upcoming = self._machine, self._system.next_boot.release
        if self._wanted.kernel:  # Whichever is installed is made the default.
            return True
        return supersedes(release, upcoming) if read_pin(machine) else not why_not_next(machine, release)

    def _the_rest(self, selection: Selection) -> tuple[Update, Plan]:
        """The kernel has had its turn, whether or not it stayed."""
        noted, to_come = read_note(self._machine)
        left = tuple(each for each in noted if not each.installed)
        if kernel := new_kernel(selection.changes, self._system.distribution, self._is_to_boot):
            selection.leave_out_kernel(kernel)
            why = f"Kernel {kernel.release} came out after this host's turn had begun, and is left for the next."
            late = kernel_left(kernel.release, why, is_chosen=True)
            left += () if any(each.name == late.name for each in left) else (late,)
        return Update(None, left=(*left, *selection.keep_to(to_come))), Plan()

    def _boots(self, update: Update, notes: Plan) -> tuple[str | None, Plan]:
        """No reboot is promised for a kernel that the boot loader will pass over."""
        if update.default or not update.kernel:
            return update.default if update.default != self._system.running.release else None, notes
        release, upcoming = update.kernel.release, self._system.next_boot.release
        if self._is_to_boot(release):
            return release, notes
        said = not_booted(release, why_not_next(self._machine, release) or f"The collection keeps {upcoming}.")
        if supersedes(release, upcoming):
            return None, notes + Plan(shortfalls=(said,))
        # It is of another line of kernels than the one that the host boots.
        return None, notes + Plan(warnings=(said,) * (numeric(release) > numeric(upcoming)))

    def _awaits_kernel(self) -> bool:
        system = self._system
        return system.next_boot.release != system.running.release and not lacks_module(self._host, system)

    def _guard_reload(self, update: Update) -> Plan:
        names = [change.name for change in update.changes]
        risk = names and reload_risk(self._machine, self._system.distribution, names, will_reboot=update.will_reboot)
        if not risk:
            return Plan()
        if self._wanted.consent.reload:
            return Plan(warnings=(risk,))
        return Plan(deferrals=(f"{risk} Stop them, or set gpu_allow_reload.",))


def has_dkms_source(machine: Machine, host: Host) -> bool:
    return bool(machine.which("dkms") and machine.glob(f"/var/lib/dkms/nvidia*/{host.driver.library}/source"))


def _with_kernel(system: System, kernel: NewKernel) -> System:
    has_headers = any(each.name.startswith("linux-headers") or "-devel" in each.name for each in kernel.packages)
    return replace(system, next_boot=Kernel(kernel.release, has_headers, compiler=system.running.compiler))


def _module(host: Host, system: System, repositories: Repositories, offers: tuple[Package, ...]) -> Module | None:
    """None for an installed kernel that lacks nothing."""
    machine, manager, release = repositories.machine, repositories.manager, system.next_boot.release
    for_driver = lacks_module(host, system)
    # A host that boots from the network, or a unified image, has no file of its running kernel in /boot.
    is_new = release not in (system.running.release, *installed_releases(machine))
    if not (for_driver or kernel_problems(machine, release) or is_new):
        return None
    needs = plan_provision(manager, release, frozen_packages(system.installed, with_toolkit=False))
    offers = (*offers, *manager.offers_for(release))
    if for_driver:
        toolchain = read_toolchain(machine, system.distribution, release)
        dkms = system.installed.uses_dkms or has_dkms_source(machine, host)
        needs = {**plan_module(host, system, offers, toolchain, dkms=dkms).needs, **needs}
    if uses_dkms(machine, release):
        with contextlib.suppress(Refused):  # The build then says that it has no headers.
            needs = {**headers_for(system, [system.next_boot], offers), **needs}
    return Module(release, needs, for_driver, tuple(missing_modules(machine, release)))
