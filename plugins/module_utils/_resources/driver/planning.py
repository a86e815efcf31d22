"""Plans the driver. Nothing that lasts is written, and no package manager runs unless packages are to change."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

from ..._host.kernels import read_kernel
from ..._host.machine import Machine
from ..._host.model.consent import Consent
from ..._host.model.driver_support import support_for
from ..._host.model.errors import Refused
from ..._host.model.host import GPU_OPERATOR, UNPACKAGED, Host, PciDevice
from ..._host.model.plan import Plan
from ..._host.model.purpose import is_kept_for_guests, mismatch_of
from ..._host.rpm import LOCK_SETTINGS, locks_are_disabled
from ..._host.services import with_own_services
from ..._host.session import Session
from ..._packages.repositories import Repositories
from ..workloads.plan.containers import guard_reload
from ..workloads.system.containers import running_containers
from .model.actions import Transact
from .model.system import System, Toolchain
from .model.wanted import WantedDriver
from .plan import preflight
from .plan.goal import is_whole, staying_target, stays_as_it_is, unbuilt_kernels
from .plan.hardware import required_flavour
from .plan.steps import DriverSituation, Sourcing, plan_absent, plan_options_only, plan_present
from .system.modules import find_blockers
from .system.system import read_system
from .system.toolchain import read_toolchain

if TYPE_CHECKING:
    from .sourcing import Sourcer


def plan_driver(session: Session, host: Host, wanted: WantedDriver, consent: Consent) -> Plan:
    system = read_system(session.machine)
    with Repositories(session.machine, system.distribution, wanted) as repositories:
        return plan_with(session, host, system, repositories, wanted, consent)


def plan_with(
    session: Session, host: Host, system: System, repositories: Repositories, wanted: WantedDriver, consent: Consent
) -> Plan:
    """For the applier, which goes on to install from the same repositories."""
    consent = with_own_services(session.machine, consent)
    jobs = frozenset(process.pid for gpu in host.gpus for process in gpu.jobs())
    may_reload = consent.reload and host.driver.loaded
    blockers = find_blockers(session.machine, jobs, but_agents=consent.evict_agents) if may_reload else ()
    try:
        plan = _plan(session, DriverSituation(host, system, wanted, consent, blockers), repositories)
    except Refused as refusal:
        return Plan(refusals=(str(refusal),))
    transaction = next((step for step in plan.steps if isinstance(step.action, Transact)), None)
    if transaction and not wanted.absent:
        from ..._host.boot_room import lack_of_room

        # The driver's packages have the initramfs made again.
        if why := lack_of_room(session.machine, for_kernel=False):
            return Plan(refusals=(why,))
    # A reboot ends the containers anyway.
    if transaction and host.driver.loaded and not (plan.reboots and consent.reboot):
        return plan + replace(guard_reload(transaction, running_containers(session.machine), consent), steps=())
    return plan


def record_driver(machine: Machine) -> None:
    from ..._host.boot_room import lack_of_room

    system = read_system(machine)
    read_toolchain(machine, system.distribution, system.next_boot.release)
    locks_are_disabled(machine)
    lack_of_room(machine, for_kernel=False)
    for but_agents in (False, True):
        find_blockers(machine, frozenset(), but_agents=but_agents)


def driver_boot_problems(session: Session, host: Host, release: str) -> tuple[str, ...]:
    """Why this kernel would bring the host up without a working driver."""
    system = read_system(session.machine)
    if release != system.next_boot.release:
        system = replace(system, next_boot=read_kernel(session.machine, release))
    # A module that the kernel has accepted once will be accepted again.
    proven = host.driver.loaded is not None and host.driver.loaded == system.next_boot.module
    toolchain = (
        Toolchain() if proven else read_toolchain(session.machine, system.distribution, system.next_boot.release)
    )
    return preflight.boot_problems(host, system, toolchain)


def _plan(session: Session, situation: DriverSituation, repositories: Repositories) -> Plan:
    host, system, wanted = situation.host, situation.system, situation.wanted
    if not wanted.absent and not any(device.is_gpu for device in host.pci):
        return Plan(warnings=("The host has no NVIDIA GPU, so its driver is left alone.",))
    owner = preflight.owner_of(host, system)
    # The Operator's container does not read the host's modprobe files, and leaving a driver alone takes no packages.
    stays = host.driver.is_foreign or (owner and host.answers and preflight.is_as_wanted(host, wanted))
    if owner == GPU_OPERATOR or (stays and not system.distribution.family and not wanted.module_options):
        return preflight.plan_foreign(host, owner or UNPACKAGED, wanted)
    preflight.check_host(system, wanted)
    if owner:
        return preflight.plan_foreign(host, owner, wanted) + plan_options_only(situation)
    if wanted.absent:
        return plan_absent(situation, _sourcer(repositories, wanted).source_removal(system))
    if wanted.version is None:
        return plan_options_only(situation)

    if locks_are_disabled(session.machine):
        raise Refused(
            f"dnf's versionlock plugin is turned off, so no pin would hold. Set enabled=1 in {LOCK_SETTINGS}."
        )
    if system.driver and stays_as_it_is(host, system, wanted):
        sourcing = Sourcing() if system.can_pin else _sourcer(repositories, wanted).source_pin_plugin(system)
        plan = plan_present(replace(situation, frozen=True), system.driver, sourcing, date.today())
        return plan + Plan(
            warnings=(*_passed_over(host, host.pci), *preflight.boot_problems(host, system, Toolchain()))
        )
    served = preflight.without_spare_cards(host, system, wanted)
    spare = _passed_over(host, [device for device in host.pci if device not in served.pci])
    return _plan_version(session, replace(situation, host=served), repositories) + Plan(warnings=spare)


def _plan_version(session: Session, situation: DriverSituation, repositories: Repositories) -> Plan:
    host, system, wanted = situation.host, situation.system, situation.wanted
    preflight.check_request(host, system, wanted)
    target, sourcing = staying_target(system, wanted), Sourcing()
    if target and required_flavour(host) not in (None, target.flavour):
        target = None
    unproven = host.driver.loaded is None and system.installed.uses_dkms
    if target and is_whole(host, system, wanted, target) and not (unproven or unbuilt_kernels(system, target)):
        return plan_present(situation, target, sourcing, date.today())
    toolchain = read_toolchain(session.machine, system.distribution, system.next_boot.release)
    system = replace(system, signed_only=preflight.secure_boot_problem(toolchain) is not None)
    if system.signed_only and system.installed.uses_dkms and system.installed.source == "ubuntu":
        target = None  # The signed modules take the place of those that cannot load.
    if target is None or not is_whole(host, system, wanted, target):
        target, sourcing = _sourcer(repositories, wanted).source(host, system, target)
    builds = unbuilt_kernels(system, target) or (unproven and not target.prebuilt)
    arriving = sourcing.transaction.request.install if sourcing.transaction else {}
    if f"gcc-{toolchain.kernel_compiler}" in arriving:
        toolchain = replace(toolchain, kernel_compiler=None)
    warnings = preflight.check_toolchain(toolchain) if builds else ()
    return plan_present(situation, target, sourcing, date.today()) + Plan(warnings=warnings)


def _sourcer(repositories: Repositories, wanted: WantedDriver) -> Sourcer:
    # Few runs change packages, and the others need not compile all that these import.
    from .sourcing import Sourcer
    from .unasked import UnaskedSourcer

    return (UnaskedSourcer if repositories.machine.is_snapshot else Sourcer)(repositories, wanted)


def _passed_over(host: Host, devices: Sequence[PciDevice]) -> tuple[str, ...]:
    unserved = (each for each in devices if each.is_gpu and each.bound_to != "nvidia" and not is_kept_for_guests(each))
    return tuple(
        f"The driver does not serve GPU {device.address}: {mismatch_of(device, host.driver) or 'it is too old'}."
        for device in unserved
        if support_for(device.device).flavour == "proprietary"
    )
