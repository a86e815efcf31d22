"""What a host that checks itself has."""

from __future__ import annotations

from ..._host.model.runtime import COMMAND

TIMER = "gpufleet-monitor.timer"
METRICS = "gpufleet.prom"
# Slurm gives its HealthCheckProgram no arguments.
SLURM_PROGRAM = "/usr/local/sbin/gpufleet-slurm-health"
SPARE_BYTES = 32768

# What may differ between hosts is in monitor.json, since systemd reads a changed unit only at a reload.
FILES = {
    SLURM_PROGRAM: f"#!/bin/sh\n# Managed by gpufleet.nvidia.\nexec {COMMAND} health --drain\n",
    "/etc/systemd/system/gpufleet-monitor.service": f"""\
# Managed by gpufleet.nvidia.
[Unit]
Description=Check the NVIDIA GPUs, and write their metrics
After=gpufleet-restore.service

[Service]
Type=oneshot
ExecStart={COMMAND} monitor
TimeoutStartSec=70
TimeoutStopSec=5
""",
    f"/etc/systemd/system/{TIMER}": """\
# Managed by gpufleet.nvidia.
[Unit]
Description=Check the NVIDIA GPUs every five minutes

[Timer]
OnActiveSec=1min
OnUnitInactiveSec=5min

[Install]
WantedBy=timers.target
""",
}
