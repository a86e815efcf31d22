"""The host layer: systemd-nspawn hosts with real systemd, sshd, apt, dnf and reboots around the GPU layer."""

from gpusim.host.faults import FAULTS, follow_clients, inject
from gpusim.host.fleet import command_line, down, is_running, reboot, up
from gpusim.host.probe import why_unbootable

__all__ = ["FAULTS", "command_line", "down", "follow_clients", "inject", "is_running", "reboot", "up", "why_unbootable"]
