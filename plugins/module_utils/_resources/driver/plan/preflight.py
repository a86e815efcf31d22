"""What is checked before any change. Each check raises Refused, or returns warnings."""

from __future__ import annotations

from dataclasses import replace

from ...._host.model.advice import mend_driver
from ...._host.model.driver_support import support_for
from ...._host.model.errors import Deferred, Refused
from ...._host.model.gpu import listed
from ...._host.model.host import DISPLAY, GPU_OPERATOR, RUNFILE, UNPACKAGED, Host
from ...._host.model.plan import Plan
from ...._host.model.versions import branch_of, numeric
from ...._packages.model import Target
from ..model.naming import SOURCE_TITLES, sources_for
from ..model.system import System, Toolchain
from ..model.wanted import INSTALLED, WantedDriver
from .hardware import check_hardware, choose_flavour, gpus_to_drive

_HOW_TO_TAKE_OVER = {
    RUNFILE: "To move to packages, remove it first with nvidia-uninstall.",
    GPU_OPERATOR: "Change the driver in the operator's ClusterPolicy, or turn its driver off first.",
    UNPACKAGED: "To move to packages, remove it first, or use an image without a driver.",
    "unknown": "To move to packages, remove it first.",
}


def check_host(system: System, wanted: WantedDriver) -> None:
    distribution = system.distribution
    if distribution.family is None:
        raise Refused(
            f"The driver cannot be managed on {distribution.name}: that needs apt on Ubuntu or Debian, or dnf on RHEL, "
            "Rocky Linux or Amazon Linux. Leave the gpu_driver_* variables unset for this host."
        )
    sources = sources_for(distribution.family)
    if wanted.source not in (None, *sources):
        raise Refused(
            f"gpu_driver_source is {wanted.source}, which has no packages for {distribution.name}. "
            f"Use one of: {listed(sources)}."
        )


def without_spare_cards(host: Host, system: System, wanted: WantedDriver) -> Host:
    """An old card that nvidia does not drive, beside newer GPUs, must not decide their driver or stand in its way.

    One that only shows a console never makes a working host change its module.
    """
    gpus = gpus_to_drive(host)
    old = [gpu for gpu in gpus if support_for(gpu.device).flavour == "proprietary" and gpu.bound_to != "nvidia"]
    if len(old) in (0, len(gpus)):
        return host
    try:
        check_request(host, system, wanted)
        spare = [gpu for gpu in old if gpu.pci_class == DISPLAY and host.answers]
    except Refused:
        spare = [gpu for gpu in old if gpu.pci_class == DISPLAY or host.answers]
    return replace(host, pci=tuple(device for device in host.pci if device not in spare))


def check_request(host: Host, system: System, wanted: WantedDriver) -> None:
    """What can be refused before a repository is asked."""
    if not gpus_to_drive(host):
        owners = listed(sorted({gpu.bound_to for gpu in host.pci if gpu.is_gpu and gpu.bound_to}))
        raise Refused(f"Every GPU is bound to {owners}, so the nvidia driver would get none. Release one first.")
    version = system.installed.version if wanted.version == INSTALLED else wanted.version
    if version is None:
        raise Refused(
            'gpu_driver_version is "installed", but no driver is installed. '
            'Use an exact version such as "580.178.04", or a branch such as "580".'
        )
    branch = branch_of(version)
    check_hardware(host, branch, choose_flavour(host, system, wanted, branch))


def check_direction(host: Host, system: System, wanted: WantedDriver, target: Target) -> None:
    """Only the driver's own version counts. Bringing packages back to it, or to the loaded module's, is a repair."""
    installed = None if target.version == host.driver.loaded else system.installed.version
    if installed and numeric(target.version) < numeric(installed) and not wanted.allow_downgrade:
        raise Refused(
            f"Going from driver {installed} to {target.version} is a downgrade. "
            "To permit it, set gpu_driver_allow_downgrade: true."
        )


def check_toolchain(toolchain: Toolchain) -> tuple[str, ...]:
    """For a module that DKMS is about to build."""
    if problem := secure_boot_problem(toolchain):
        raise Refused(problem)
    warnings = []
    if toolchain.secure_boot and toolchain.key_enrolled is None:
        warnings.append(
            f"Secure Boot is on, and without mokutil nothing shows that {toolchain.signing_key} is enrolled."
        )
    if hint := compiler_problem(toolchain):
        warnings.append(hint)
    return tuple(warnings)


def secure_boot_problem(toolchain: Toolchain) -> str | None:
    if not toolchain.secure_boot or toolchain.key_enrolled is not False:
        return None
    return (
        f"Secure Boot is on and the DKMS signing key {toolchain.signing_key} is not enrolled, so the kernel would "
        "reject the module. Enrol the key with `mokutil --import`, which needs the console, or turn Secure Boot off. "
        "On Ubuntu, gpu_driver_source: ubuntu takes modules that are signed already."
    )


def compiler_problem(toolchain: Toolchain) -> str | None:
    major = toolchain.kernel_compiler
    if major is None or not toolchain.compilers or major in toolchain.compilers:
        return None
    return (
        f"The kernel was built with gcc {major}, and the host has gcc {listed(sorted(toolchain.compilers))}. "
        f"If the module does not build, install gcc {major}."
    )


def owner_of(host: Host, system: System) -> str | None:
    """Of a driver that is not the package manager's. Some show only by answering."""
    return system.foreign_owner or (UNPACKAGED if host.driver.source == UNPACKAGED else None)


def is_as_wanted(host: Host, wanted: WantedDriver) -> bool:
    """As far as a driver shows without its packages."""
    version = host.driver.library or host.driver.loaded
    same_kind = wanted.source is None and wanted.kernel_module in (None, host.driver.kernel_module)
    return bool(version and not wanted.absent and same_kind and (wanted.version is None or wanted.accepts(version)))


def plan_foreign(host: Host, owner: str, wanted: WantedDriver) -> Plan:
    """A driver that is not the package manager's is reported and left alone."""
    if host.driver.is_starting and not wanted.absent:
        raise Deferred(f"The driver cannot be checked: {host.driver.error}. {mend_driver(host)}")
    version = host.driver.library or host.driver.loaded
    found = f"Driver {version or 'of unknown version'} was installed by {SOURCE_TITLES[owner]}"
    if is_as_wanted(host, wanted):
        is_unheard = owner == GPU_OPERATOR and wanted.module_options
        options = " It reads no gpu_driver_module_options: give those in the ClusterPolicy." if is_unheard else ""
        return Plan(warnings=(f"{found}. It is left as it is, and is not pinned.{options}",))
    raise Refused(f"{found}, so it is not this collection's to replace or remove. {_HOW_TO_TAKE_OVER[owner]}")


def needs_module_on_disk(host: Host, system: System) -> bool:
    """Whether the kernel that boots next must have the driver's module in /lib/modules."""
    owner, running = owner_of(host, system), system.running
    # The GPU Operator builds its own at boot, and on an unknown system none can be looked up.
    if owner == GPU_OPERATOR or system.distribution.family is None:
        return False
    # What has loaded a module from elsewhere will do so again. It is known to have one for this kernel alone.
    is_from_elsewhere = owner == UNPACKAGED and host.driver.loaded and running.module is None
    return not (is_from_elsewhere and system.next_boot.release == running.release)


def boot_problems(host: Host, system: System, toolchain: Toolchain) -> tuple[str, ...]:
    """Why a reboot now would bring the host up without a working driver."""
    library, kernel = host.driver.library, system.next_boot
    # With no driver there is none to lose.
    if library is None or not needs_module_on_disk(host, system):
        return ()
    cure = f'A run with gpu_driver_version: "{library}" repairs that.'
    if system.foreign_owner or not (system.installed.uses_dkms or system.installed.source == "ubuntu"):
        cure = "Install the driver for that kernel first."
    problems = []
    if kernel.module is None:
        headers = "" if kernel.has_headers else ", and no headers to build one"
        problems.append(f"Kernel {kernel.release} boots next, and has no nvidia module{headers}. {cure}")
    elif kernel.module != library:
        problems.append(
            f"Kernel {kernel.release} boots next with nvidia module {kernel.module}, "
            f"and the driver's library is {library}. {cure}"
        )
    manager = host.fabric.manager_version
    if host.fabric.required and manager not in (None, library):
        problems.append(f"Fabric Manager {manager} would not start with driver {library}. {cure}")
    if system.installed.uses_dkms and (problem := secure_boot_problem(toolchain)):
        problems.append(problem)
    return tuple(problems)
