"""Asks the package manager what a maintenance would bring. Nothing that lasts is written."""

from __future__ import annotations

from dataclasses import replace

from ..._host.machine import Machine
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan
from ..._host.model.system import Kernel
from ..._packages.model import PackageChange, Upgrade
from ..._packages.repositories import Repositories
from ..driver.model.system import System
from ..driver.system.toolchain import read_toolchain
from .model import Module, NewKernel, Update, new_kernel
from .plan import frozen_packages, lacks_module, no_module, plan_module, plan_updates, review_updates


def plan_from_repositories(
    host: Host, system: System, repositories: Repositories, scope: str, *, freezes_toolkit: bool, may_reboot: bool
) -> Plan:
    """`scope` is the value of gpu_maintain_upgrade."""
    if scope == "none" and not lacks_module(host, system):
        return Plan()
    if system.distribution.family is None:
        raise Refused(f"Packages cannot be updated on {system.distribution.name}: that needs apt or dnf.")
    manager = repositories.manager
    offers, trouble = manager.offers()
    if trouble and scope != "none":
        raise Refused(f"It cannot be told which updates the host lacks. {' '.join(trouble)}")
    upgrade = Upgrade(scope == "security", frozen_packages(system.installed, with_toolkit=freezes_toolkit))
    changes: tuple[PackageChange, ...] = () if scope == "none" else manager.simulate_upgrade(upgrade)
    kernel, module, shortfalls = new_kernel(changes, system.distribution), None, []
    if kernel:
        try:
            module = _module(host, _with_kernel(system, kernel), repositories, offers)
        except Refused as refusal:
            shortfalls.append(no_module(host, kernel.release, refusal, is_installed=False))
            upgrade = without_kernel(upgrade, kernel)
            kernel, changes = None, manager.simulate_upgrade(upgrade)
    if not kernel:
        try:
            module = _module(host, system, repositories, offers)
        except Refused as refusal:
            shortfalls.append(no_module(host, system.next_boot.release, refusal, is_installed=True))
    review_updates(changes)
    update = Update(upgrade if changes else None, kernel, module)
    return plan_updates(host, update, changes, may_reboot=may_reboot) + Plan(shortfalls=tuple(shortfalls))


def without_kernel(upgrade: Upgrade, kernel: NewKernel) -> Upgrade:
    return replace(upgrade, frozen={**upgrade.frozen, **{each.name: None for each in kernel.packages}})


def has_dkms_source(machine: Machine, host: Host) -> bool:
    return bool(machine.which("dkms") and machine.glob(f"/var/lib/dkms/nvidia*/{host.driver.library}/source"))


def _with_kernel(system: System, kernel: NewKernel) -> System:
    has_headers = any(each.name.startswith("linux-headers") or "-devel" in each.name for each in kernel.packages)
    return replace(system, next_boot=Kernel(kernel.release, has_headers, compiler=system.running.compiler))


def _module(host: Host, system: System, repositories: Repositories, offers: tuple[Package, ...]) -> Module | None:
    if not lacks_module(host, system):
        return None
    machine, release = repositories.machine, system.next_boot.release
    offers = (*offers, *repositories.manager.offers_for(release))
    toolchain = read_toolchain(machine, system.distribution, release)
    return plan_module(
        host, system, offers, toolchain, dkms=system.installed.uses_dkms or has_dkms_source(machine, host)
    )
