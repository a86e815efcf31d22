"""Puts a driver's plan together, in the order in which its steps are to run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date

from ...._host.model.consent import Consent
from ...._host.model.driver_support import advisories
from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.packages import Package
from ...._host.model.plan import Difference, Plan, RenamingStep, Step, combined
from ...._host.model.system import OPTIONS_FILE
from ...._host.model.versions import numeric
from ...._packages.model import PackageChange, Target
from ..model.actions import AddEpel, AddRepository, Build, FinishInterrupted, Pin, Transact, Unpin, WriteFile
from ..model.naming import SOURCE_TITLES
from ..model.system import FABRIC_MODULES_FILE, Blocker, System
from ..model.wanted import WantedDriver
from .activation import Gap, plan_eviction, plan_load, plan_swap, why_left_alone
from .fabric import plan_fabric, plan_renewal
from .files import options_afterwards, options_not_in_effect, plan_files
from .goal import is_prebuilt, unbuilt_kernels
from .hardware import gpus_to_drive, rival_driver

_NOT_OURS_TO_LOAD = (
    "The loaded module does not have gpu_driver_module_options. It is not from /lib/modules, so they take effect only "
    "if what loads it at boot reads /etc/modprobe.d."
)


@dataclass(frozen=True)
class DriverSituation:
    host: Host
    system: System
    wanted: WantedDriver
    consent: Consent
    # Looked for only where a reload is allowed.
    blockers: Sequence[Blocker] = ()
    # The driver that works is to be pinned as it is.
    frozen: bool = False


@dataclass(frozen=True)
class Sourcing:
    """What asking the repositories came to. It is empty if they were not asked."""

    transaction: Transact | None = None
    new_repository: str | None = None
    needs_epel: bool = False
    warnings: tuple[str, ...] = ()
    # The transaction could not be simulated, and its changes are those that were asked for.
    provisional: bool = False
    # In a preview. The changes only tell what is at stake, and are not shown.
    is_unasked: bool = False
    way_back: Plan = field(default_factory=Plan)

    @property
    def shown(self) -> Sequence[PackageChange]:
        return self.transaction.changes if self.transaction and not self.is_unasked else ()


def plan_present(situation: DriverSituation, target: Target, sourcing: Sourcing, today: date) -> Plan:
    host, system = situation.host, situation.system
    transaction = sourcing.transaction if sourcing.transaction and sourcing.transaction.changes else None
    rival = None if situation.frozen else rival_driver(host)
    files = plan_files(system, situation.wanted, "nouveau" if host.is_image else rival)
    gap = _module_gap(situation, target, replacing=transaction is not None) or _options_gap(situation, target.version)
    packages = _plan_packages(situation, target, sourcing, transaction, breaks_gpus=bool(gap and gap.breaks_gpus))
    activation = Plan()
    if rival:
        activation = plan_eviction(rival, staged=not (packages.steps or files.steps))
    elif host.driver.loaded is None and not host.is_image:
        activation = plan_load(target.version)
    elif gap:
        activation = plan_swap(host, gap, situation.consent, situation.blockers)
    restarts = bool(activation.steps)
    if not (restarts or activation.reboots or activation.refusals or host.is_image):
        activation = plan_renewal(host, situation.consent, situation.blockers)
    later = bool(activation.reboots) or host.is_image
    fabric = plan_fabric(host, system, driver_restarts=restarts, awaits_reboot=later)
    warnings = advisories(target.version, frozenset(gpu.device for gpu in gpus_to_drive(host)), today)
    if is_prebuilt(system, target):
        warnings += (
            "The kernel module is prebuilt, and a new kernel's module may need a newer driver than the pinned one. "
            "Check that a kernel has its module before you boot it.",
        )
    notes = Plan(warnings=warnings, driver=target.version, driver_flavour=target.flavour)
    return combined([sourcing.way_back, packages, files, activation, fabric, notes])


def plan_options_only(situation: DriverSituation) -> Plan:
    """With no version asked for, the packages are left alone."""
    host, system, wanted = situation.host, situation.system, situation.wanted
    if wanted.state == "present" and host.driver.status == "absent":
        raise Refused('No driver is installed. Set gpu_driver_version to say which, such as "580" or "580.178.04".')
    plan = plan_files(system, wanted, rival=None) if wanted.module_options is not None else Plan()
    unmet = (("source", wanted.source, host.driver.source), ("kernel_module", wanted.kernel_module, system.flavour))
    plan += Plan(
        warnings=tuple(
            f"gpu_driver_{name} is {asked}, which has no effect without gpu_driver_version."
            for name, asked, found in unmet
            if asked and found and asked != found
        )
    )
    loadable = system.running.module == host.driver.library
    gap = _options_gap(situation, system.running.module) if loadable and wanted.module_options is not None else None
    if gap:
        plan += plan_swap(host, gap, situation.consent, situation.blockers)
        if not plan.reboots and host.fabric.manager_active:
            plan += plan_fabric(host, system, driver_restarts=True, awaits_reboot=False)
    elif system.running.module is None and wanted.module_options and _options_gap(situation, host.driver.loaded):
        plan += Plan(warnings=(_NOT_OURS_TO_LOAD,))
    return plan


def plan_absent(situation: DriverSituation, sourcing: Sourcing) -> Plan:
    host, system = situation.host, situation.system
    steps = []
    differences: list[Difference] = []
    loaded, transaction = host.driver.loaded, sourcing.transaction
    if transaction:
        summary = f"remove driver {system.installed.version or 'remnants'}: {_counted(sourcing.shown)}"
        steps.append(RenamingStep("driver", "packages", summary, "host" if loaded else "nothing", transaction))
        differences += map(_difference, sourcing.shown)
    if system.installed.pin:
        steps.append(RenamingStep("driver", "pin", "remove it", action=Unpin()))
    if FABRIC_MODULES_FILE in system.files:
        summary = "stop loading its modules at boot"
        steps.append(RenamingStep("driver", "Fabric Manager", summary, action=WriteFile(FABRIC_MODULES_FILE, None)))
    plan = Plan(
        (*_plan_repair(system, steps), *steps), differences=tuple(differences), provisional=sourcing.provisional
    )
    plan += plan_files(system, situation.wanted, rival=None)
    if loaded:
        removing = transaction is not None
        gap = Gap(None, "driver absent", f"the removal of driver {loaded}", planned=removing, breaks_gpus=removing)
        plan += plan_swap(host, gap, situation.consent, situation.blockers)
    return plan


def is_pinned(system: System) -> bool:
    installed, needs_hold = system.installed, system.distribution.family != "rpm"
    return all(
        installed.pin.get(package.base_name) == package.version and (package.held or not needs_hold)
        for package in installed.to_pin()
    )


def _plan_packages(
    situation: DriverSituation, target: Target, sourcing: Sourcing, transaction: Transact | None, *, breaks_gpus: bool
) -> Plan:
    host, system = situation.host, situation.system
    steps, differences = [], []
    deferrals: tuple[str, ...] = ()
    if sourcing.new_repository:
        steps.append(RenamingStep("driver", "repository", f"add {sourcing.new_repository}", action=AddRepository()))
    if sourcing.needs_epel:
        steps.append(RenamingStep("driver", "repository", "add EPEL, which has dkms", action=AddEpel()))
    if transaction:
        disturbs = _disturbs_jobs(host, system, transaction.changes)
        summary = f"{_verb(system, target)}: {_counted(sourcing.shown)}"
        steps.append(
            RenamingStep("driver", "packages", summary, "host" if breaks_gpus or disturbs else "nothing", transaction)
        )
        if system.installed.version != target.version or system.flavour != target.flavour:
            before = f"{system.installed.version} ({system.flavour})" if system.installed.version else "none"
            differences.append(Difference("driver", before, str(target)))
        differences += map(_difference, sourcing.shown)
        if disturbs:
            deferrals = why_left_alone(host)
    if kernels := () if situation.frozen else tuple(kernel.release for kernel in unbuilt_kernels(system, target)):
        summary = f"build {target.version} for {listed(kernels)}"
        steps.append(RenamingStep("driver", "kernel module", summary, action=Build(target, kernels)))
    is_other = sourcing.is_unasked and target != system.driver
    moves_members = is_other or (transaction and any(_is_member(change) for change in transaction.changes))
    if (held := situation.wanted.unpinned) is not None:
        strays = [each for each in system.installed.holdable if each.held and each.name not in held]
        if transaction or system.installed.pin or strays:
            steps.append(RenamingStep("driver", "pin", "leave the driver without one, as it was", action=Unpin(held)))
    elif moves_members or not is_pinned(system):
        others = transaction.request.pin if transaction else system.installed.pin
        steps.append(
            RenamingStep("driver", "pin", f"pin the driver's packages at {target.version}", action=Pin(others))
        )
        if system.installed.pinned != target.version:
            differences.append(Difference("driver pin", system.installed.pinned or "none", target.version))
    return Plan(
        steps=(*_plan_repair(system, steps), *steps),
        deferrals=deferrals,
        warnings=sourcing.warnings,
        differences=tuple(differences),
        provisional=sourcing.provisional,
    )


def _plan_repair(system: System, steps: Sequence[Step]) -> tuple[Step, ...]:
    """What another package left undone is none of our business, until we need the package manager."""
    installed = system.installed
    if installed.interrupted and (steps or not all(member.configured for member in installed.members)):
        return (
            RenamingStep(
                "driver", "packages", "finish what an interrupted dpkg left undone", action=FinishInterrupted()
            ),
        )
    return ()


def _module_gap(situation: DriverSituation, target: Target, *, replacing: bool) -> Gap | None:
    driver, system = situation.host.driver, situation.system
    if (
        situation.frozen
        or driver.loaded is None
        or (driver.loaded, driver.kernel_module) == (target.version, target.flavour)
    ):
        return None
    reason = f"the change from driver {driver.loaded} ({driver.kernel_module}) to {target}"
    planned = replacing or bool(unbuilt_kernels(system, target))
    # Completing a driver that already waits for its reboot takes nothing more from the host.
    breaks_gpus = replacing and (system.driver != target or situation.host.answers)
    return Gap(target.version, f"driver {target}", reason, planned, breaks_gpus)


def _options_gap(situation: DriverSituation, version: str | None) -> Gap | None:
    system = situation.system
    waiting = options_not_in_effect(system, options_afterwards(system, situation.wanted))
    if situation.host.driver.loaded is None or version is None or waiting is None:
        return None
    actions = (step.action for step in plan_files(system, situation.wanted, rival=None).steps)
    planned = any(isinstance(action, WriteFile) and action.path == OPTIONS_FILE for action in actions)
    return Gap(version, f"driver options {waiting}", f"the new module options ({waiting})", planned, breaks_gpus=False)


def _verb(system: System, target: Target) -> str:
    present, origin = system.installed.version, f"from {SOURCE_TITLES[target.source]}"
    if present is None:
        return f"install driver {target} {origin}"
    if present != target.version:
        direction = "upgrade" if numeric(present) < numeric(target.version) else "downgrade"
        return f"{direction} driver {present} to {target} {origin}"
    if (system.installed.source, system.flavour) != (target.source, target.flavour):
        return f"switch to driver {target} {origin}"
    return f"complete driver {target.version}"


def _counted(changes: Sequence[PackageChange]) -> str:
    kinds = {
        "new": sum(change.before is None for change in changes),
        "replaced": sum(bool(change.before and change.after) for change in changes),
        "removed": sum(change.after is None for change in changes),
    }
    return listed(f"{count} {kind}" for kind, count in kinds.items() if count) or "the host tells which packages"


def _difference(change: PackageChange) -> Difference:
    return Difference(change.name, change.before or "not installed", change.after or "not installed")


def _is_member(change: PackageChange) -> bool:
    package = Package(change.name, change.after or change.before or "")
    return package.is_versioned or package.is_daemon


def _disturbs_jobs(host: Host, system: System, changes: Sequence[PackageChange]) -> bool:
    """Even under the same module: a package may restart Fabric Manager, or take a working library away."""
    replaced = [change.name for change in changes if change.before and change.before != change.after]
    manager = any("fabric" in name or "fmdrv" in name for name in replaced)
    library = system.installed.library is not None and system.installed.library.name in replaced
    # Packages that have just moved away from the loaded module, Fabric Manager among them, may move back.
    moved = not host.answers and host.fabric.manager_version not in (None, host.driver.loaded)
    return bool(host.fabric.manager_active and manager and not moved) or (host.answers and library)
