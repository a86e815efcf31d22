"""Settles from the installed packages alone whether a repository has to be asked. On most runs none has."""

from __future__ import annotations

from ...._host.model.host import Host
from ...._host.model.packages import Package
from ...._host.model.system import Kernel
from ...._packages.model import Target
from ..model.system import System
from ..model.wanted import INSTALLED, WantedDriver


def staying_target(system: System, wanted: WantedDriver) -> Target | None:
    """The installed driver, if it is one that the operator wants. So a rerun never upgrades within a branch."""
    driver = system.driver
    if driver is None or not wanted.accepts(driver.version):
        return None
    return driver if wanted.source in (None, driver.source) and wanted.kernel_module in (None, driver.flavour) else None


def stays_as_it_is(host: Host, system: System, wanted: WantedDriver) -> bool:
    """The driver works, and is only to be pinned: it is frozen, or its packages do not tell which module loads."""
    installed, loaded = system.installed, host.driver.kernel_module
    manager = installed.fabric_manager if host.fabric.required else None
    works = (
        any(gpu.error is None for gpu in host.gpus)
        and installed.version is not None
        and installed.version == host.driver.loaded == (manager.upstream if manager else installed.version)
        and all(member.configured for member in installed.members)
        and not (lacks_fabric_manager(host, system) or lacks_subnet_manager(host, system))
    )
    swapped = system.running.flavour == loaded != system.flavour and wanted.accepts(installed.version or "0")
    asks_for_another = wanted.source not in (None, installed.source) or wanted.kernel_module not in (None, loaded)
    return works and (wanted.version == INSTALLED or swapped) and not asks_for_another


def is_whole(host: Host, system: System, wanted: WantedDriver, target: Target) -> bool:
    """Whether the kept driver has every package that it needs, configured and at its version."""
    installed = system.installed

    def in_step(member: Package) -> bool:
        # Only NVIDIA releases the tools with the driver. A stray one does no harm, so a freeze lets it be.
        may_differ = member.is_tool and (
            wanted.version == INSTALLED or {member.source, target.source} != {"nvidia"} or member.is_desktop_tool
        )
        return member.configured and (may_differ or member.successor is not None or member.upstream == target.version)

    return (
        all(map(in_step, installed.members))
        and installed.library is not None
        and has_module(system, target)
        and not (lacks_fabric_manager(host, system) or lacks_subnet_manager(host, system))
        and all(kernel.module or installed.source != "ubuntu" or installed.module for kernel in system.kernels)
        and all(kernel.has_headers for kernel in unbuilt_kernels(system, target))
        and system.can_pin
    )


def has_module(system: System, target: Target) -> bool:
    """Ubuntu's prebuilt modules come in packages that have the kernel's version, so the file has to tell."""
    return system.installed.module is not None or system.running.module == target.version


def is_prebuilt(system: System, target: Target) -> bool:
    stays = system.driver == target and has_module(system, target) and not system.installed.uses_dkms
    return stays or target.prebuilt


def lacks_fabric_manager(host: Host, system: System) -> bool:
    """One that was unpacked from an archive counts."""
    return host.fabric.required and not system.installed.fabric_manager and host.fabric.manager_version is None


def lacks_subnet_manager(host: Host, system: System) -> bool:
    """Fabric Manager needs it for switches that are not on the bus. Ubuntu's package does not depend on it."""
    off_the_bus = host.fabric.required and not any(device.is_nvswitch for device in host.pci)
    return off_the_bus and not (system.has_subnet_manager or host.fabric.manager_active)


def unbuilt_kernels(system: System, target: Target) -> tuple[Kernel, ...]:
    """Those for which DKMS has yet to build the target. It builds nothing for a driver that is kept prebuilt."""
    if is_prebuilt(system, target):
        return ()
    return tuple(
        kernel for kernel in system.kernels if (kernel.module, kernel.flavour) != (target.version, target.flavour)
    )
