"""Reads the operating system around the driver. It runs no package manager, and needs no root."""

from __future__ import annotations

import os
import re

from ...._host import gpu_operator, systemd
from ...._host.driver_files import DriverPrograms, Library, find_library
from ...._host.machine import Machine
from ...._host.model.host import GPU_OPERATOR, RUNFILE, UNPACKAGED
from ..model.packages import Installed
from ..model.system import BLACKLIST_FILE, FABRIC_MODULES_FILE, LOADED_OPTIONS_FILE, OPTIONS_FILE, Distribution, System
from .kernels import next_release, read_kernel, running_release
from .packages import dpkg, rpm

_RPM_KINDS, _DEB_KINDS = {"rhel", "amzn", "fedora"}, {"ubuntu", "debian"}


def read_system(machine: Machine) -> System:
    distribution = read_distribution(machine)
    installed = read_installed(machine, distribution)
    running, upcoming = read_kernel(machine, running_release(machine)), next_release(machine)
    files = {
        path: machine.read(path) for path in (OPTIONS_FILE, BLACKLIST_FILE, FABRIC_MODULES_FILE, LOADED_OPTIONS_FILE)
    }
    service = fabric_service(machine)
    return System(
        distribution,
        running,
        running if upcoming == running.release else read_kernel(machine, upcoming),
        installed,
        foreign_owner=foreign_owner(machine, installed, find_library(machine)),
        can_pin=distribution.family != "rpm" or rpm.can_lock(machine),
        files={path: text for path, text in files.items() if text is not None},
        parameters=dict(re.findall(r'^(\w+): "?([^"\n]*)', machine.read("/proc/driver/nvidia/params") or "", re.M)),
        fabric_service=service,
        has_subnet_manager=machine.exists("/opt/nvidia/nvlsm/sbin/nvlsm") or installed.get("nvlsm") is not None,
        fabric_enabled=systemd.is_enabled(machine, service),
    )


def _os_release(machine: Machine) -> tuple[dict[str, str], set[str]]:
    """Its fields, and the systems that this one is or is like."""
    fields = dict(re.findall(r"^(\w+)=[\"']?([^\"'\n]*)", machine.read("/etc/os-release") or "", re.M))
    return fields, {fields.get("ID", ""), *fields.get("ID_LIKE", "").split()}


def is_known_system(machine: Machine) -> bool:
    return bool(_os_release(machine)[1] & (_RPM_KINDS | _DEB_KINDS))


def read_distribution(machine: Machine) -> Distribution:
    fields, kinds = _os_release(machine)
    version = fields.get("VERSION_ID", "")
    family = folder = None
    if kinds & _RPM_KINDS and machine.which("dnf"):
        family = "rpm"
        stem = next((kind for kind in ("amzn", "rhel") if kind in kinds), None)
        folder = stem and f"{stem}{version.partition('.')[0]}"
    elif kinds & _DEB_KINDS and machine.which("apt-get"):
        family = "ubuntu" if "ubuntu" in kinds else "debian"
        folder = f"{family}{version.replace('.', '')}" if fields.get("ID") == family else None
    return Distribution(fields.get("PRETTY_NAME") or "this system", family, folder, os.uname().machine)


def read_installed(machine: Machine, distribution: Distribution) -> Installed:
    if distribution.family is None:
        return Installed()
    if distribution.family == "rpm":
        return rpm.read_installed(machine)
    return dpkg.read_installed(machine, distribution.family)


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
