"""The driver and Fabric Manager as the host's files show them. Nothing here asks a GPU, needs root or fails."""

from __future__ import annotations

import contextlib
import os
import re

from . import gpu_operator, systemd
from .distribution import is_known_system, read_distribution, read_installed
from .driver_files import DriverPrograms, Library, find_library
from .fabric_starts import count_starts, is_known_stale
from .kernels import module_on_disk, running_release
from .machine import Machine
from .model.driver_support import NEWEST, needs_reset_between_starts, support_for
from .model.errors import GpufleetError
from .model.host import GPU_OPERATOR, RUNFILE, UNPACKAGED, DriverState, Fabric, Means, PciDevice
from .model.packages import Installed
from .model.system import BRIDGE_MODULES
from .model.versions import is_version
from .recording import recorded

_MELLANOX = "0x15b3"


@recorded("driver")
def read_driver(machine: Machine) -> DriverState:
    """Versions and ownership. The caller settles `status` and `cuda`, which need the driver's answer."""
    banner = machine.read("/proc/driver/nvidia/version") or ""
    named = re.search(r"Kernel Module.*?\s(\d+\.\d+(?:\.\d+)?)\s", banner)
    on_disk = flavour = None
    installed, library = _installed(machine), find_library(machine)
    owner = foreign_owner(machine, installed, library) or installed.source
    if owner != GPU_OPERATOR:  # Its module is built in its container, whatever the host's disk has.
        with contextlib.suppress(GpufleetError):
            on_disk, flavour = module_on_disk(machine, running_release(machine))
    return DriverState(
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
    needs_reset = switches > 0 and needs_reset_between_starts(pci) and _has_stopped(machine, is_down=active is False)
    return Fabric(switches, switches > 0, version, active, missing, needs_reset)


def _has_stopped(machine: Machine, *, is_down: bool) -> bool:
    if not machine.exists("/sys/module/nvidia"):
        return False
    return is_known_stale(machine) or (is_down and count_starts(machine, fabric_service(machine)) > 0)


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


def foreign_owner(machine: Machine, installed: Installed, library: Library | None) -> str | None:
    """It is "unknown" for a driver in the usual place, on a host whose packages cannot be read."""
    if library.is_gpu_operators if library else gpu_operator.is_expected(machine):
        return GPU_OPERATOR
    if not installed.module and DriverPrograms(machine).which("nvidia-uninstall"):
        return RUNFILE
    # A library without a version may be the CUDA toolkit's stub. If it answers, it still counts.
    if library is None or library.version in (None, installed.version):
        return None
    if not library.is_in_usual_folder:
        return UNPACKAGED
    if installed.version:
        return None
    return UNPACKAGED if read_distribution(machine).family else "unknown"


def fabric_service(machine: Machine) -> str:
    """The unit's name is looked up, since Fabric Manager's packages were renamed at 620."""
    units = [
        unit for top in ("/usr/lib", "/lib") for unit in machine.glob(f"{top}/systemd/system/nvidia-fabricm*.service")
    ]
    return min((unit.rpartition("/")[2].removesuffix(".service") for unit in units), default="nvidia-fabricmanager")
