"""The device files in /dev/nvidia-caps, which grant access to MIG devices."""

from __future__ import annotations

from collections.abc import Iterable

from ...._host.driver_files import DriverPrograms
from ...._host.machine import Machine


def make_device_files(machine: Machine, capabilities: Iterable[str]) -> None:
    """The kernel module may not create them itself."""
    files = (f"/proc/driver/nvidia/capabilities/{name.replace('/', '/mig/', 1)}" for name in capabilities)
    programs = DriverPrograms(machine)
    for file in files:
        programs.run(["nvidia-modprobe", "-f", file]).check()
