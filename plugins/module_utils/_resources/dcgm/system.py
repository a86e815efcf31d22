"""Reads a host's DCGM, and controls its service."""

from __future__ import annotations

from ..._host import systemd
from ..._host.distribution import read_distribution, read_packages
from ..._host.machine import Machine, wait_for
from ..._host.model.consent import DCGM_SERVICE
from ..._host.model.errors import GpufleetError
from ..._host.recording import recorded
from .model import GLOBS, Installation, SetService

# The unit is up before the host engine has found the GPUs.
_START_SECONDS = 60


@recorded("dcgm")
def read_dcgm(machine: Machine) -> Installation:
    packages = read_packages(machine, read_distribution(machine), GLOBS)
    return Installation(
        packages,
        is_enabled=systemd.is_enabled(machine, DCGM_SERVICE),
        is_active=bool(packages) and systemd.is_active(machine, DCGM_SERVICE),
        is_masked=machine.link(f"/etc/systemd/system/{DCGM_SERVICE}.service") == "/dev/null",
    )


def set_service(machine: Machine, wanted: SetService) -> None:
    if systemd.is_enabled(machine, DCGM_SERVICE) != wanted.enabled:
        systemd.control(machine, "enable" if wanted.enabled else "disable", DCGM_SERVICE)
    if systemd.is_active(machine, DCGM_SERVICE) != wanted.active:
        systemd.control(machine, "start" if wanted.active else "stop", DCGM_SERVICE)
    if wanted.active and not wait_for(lambda: machine.run(["dcgmi", "discovery", "-l"]).rc == 0, _START_SECONDS, 1):
        raise GpufleetError(f"DCGM was started, but does not answer. Read `journalctl -u {DCGM_SERVICE}`.")
