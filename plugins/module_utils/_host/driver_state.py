"""The driver and Fabric Manager as the host's files show them. Nothing here asks a GPU, needs root or fails."""

from __future__ import annotations

import contextlib
import os
import re

from .._resources.driver.model.packages import Installed
from .._resources.driver.model.support import NEWEST, support_for
from .._resources.driver.model.system import BRIDGE_MODULES
from .._resources.driver.model.versions import is_version
from .._resources.driver.system.kernels import module_on_disk, running_release
from .._resources.driver.system.system import (
    fabric_service,
    foreign_owner,
    is_known_system,
    read_distribution,
    read_installed,
)
from . import systemd
from .driver_files import DriverPrograms, find_library
from .machine import Machine
from .model.errors import GpufleetError
from .model.host import GPU_OPERATOR, Driver, Fabric, Means, PciDevice

_MELLANOX = "0x15b3"


def read_driver(machine: Machine) -> Driver:
    """Versions and ownership. The caller settles `status` and `cuda`, which need the driver's answer."""
    banner = machine.read("/proc/driver/nvidia/version") or ""
    named = re.search(r"Kernel Module.*?\s(\d+\.\d+(?:\.\d+)?)\s", banner)
    on_disk = flavour = None
    installed, library = _installed(machine), find_library(machine)
    owner = foreign_owner(machine, installed, library) or installed.source
    if owner != GPU_OPERATOR:  # Its module is built in its container, whatever the host's disk has.
        with contextlib.suppress(GpufleetError):
            on_disk, flavour = module_on_disk(machine, running_release(machine))
    return Driver(
        loaded=machine.value("/sys/module/nvidia/version") or (named[1] if named else None),
        on_disk=on_disk,
        library=library.version if library else None,
        kernel_module=("open" if "Open Kernel Module" in banner else "proprietary") if banner else flavour,
        source=None if owner == "unknown" else owner,
        pinned=installed.pinned,
    )


def read_means(machine: Machine) -> Means:
    return Means(systemd.is_present(machine), is_known_system(machine), DriverPrograms(machine).smi_command())


def read_fabric(machine: Machine, pci: tuple[PciDevice, ...]) -> Fabric:
    on_bus = sum(device.is_nvswitch for device in pci)
    # Reading a network card's product data is slow, so hosts that cannot have such bridges are spared it.
    recent = any(device.is_gpu and support_for(device.device).architecture == NEWEST for device in pci)
    bridges = _management_bridges(machine) if recent and not on_bus else 0
    switches = on_bus or bridges
    version = active = None
    with contextlib.suppress(GpufleetError):
        version = _manager_version(machine)
        active = _manager_is_active(machine) if switches or version else None
    missing = tuple(name for name in BRIDGE_MODULES if bridges and not machine.exists(f"/sys/module/{name}"))
    return Fabric(switches, switches > 0, version, active, missing)


def _installed(machine: Machine) -> Installed:
    with contextlib.suppress(GpufleetError):
        return read_installed(machine, read_distribution(machine))
    return Installed()


def _management_bridges(machine: Machine) -> int:
    """From Blackwell on, a host sees no switch, only ConnectX functions whose product data says that they manage one.

    Only root may read that data. The bus is searched, since /sys/class/infiniband is empty without mlx5_ib.
    """
    folders = (path.removesuffix("/vpd") for path in machine.glob("/sys/bus/pci/devices/*/vpd"))
    return sum(
        machine.value(f"{folder}/vendor") == _MELLANOX and "SW_MNG" in (machine.read(f"{folder}/vpd") or "")
        for folder in folders
    )


def _manager_version(machine: Machine) -> str | None:
    """The version that must equal the driver's. From 620 on, that is its library's and not the daemon's."""
    programs = DriverPrograms(machine)
    if not programs.which("nv-fabricmanager"):
        return None
    said = programs.run(["nv-fabricmanager", "-v"], timeout=10).stdout.split()
    version = next(filter(is_version, said), None)
    package = None if version else _installed(machine).fabric_manager
    return package.upstream if package else version


def _manager_is_active(machine: Machine) -> bool:
    if systemd.is_present(machine) and systemd.is_active(machine, fabric_service(machine)):
        return True
    # The GPU Operator runs it in a container. The kernel keeps 15 characters of a name.
    pids = filter(str.isdigit, os.listdir(machine.path("/proc")))
    return any(machine.value(f"/proc/{pid}/comm") == "nv-fabricmanage" for pid in pids)
