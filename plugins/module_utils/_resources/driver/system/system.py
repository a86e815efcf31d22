"""Reads the operating system around the driver. It runs no package manager, and needs no root."""

from __future__ import annotations

import re

from ...._host import rpm, systemd
from ...._host.distribution import (
    read_distribution,
    read_installed,
)
from ...._host.driver_files import find_library
from ...._host.driver_state import fabric_service, foreign_owner
from ...._host.kernels import next_release, read_kernel, running_release
from ...._host.machine import Machine
from ...._host.model.system import BLACKLIST_FILE, OPTIONS_FILE
from ...._host.recording import recorded
from ..model.system import FABRIC_MODULES_FILE, LOADED_OPTIONS_FILE, System


@recorded("system")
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
