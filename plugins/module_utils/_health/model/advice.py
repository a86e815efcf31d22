"""The advice that several checks give."""

from __future__ import annotations

from ..._host.model.errors import GPU_LOST, RESET_REQUIRED, reason_for
from .finding import Advice

RESET = Advice("Reset the GPU with `nvidia-smi -r` when it is idle, or reboot. If it recurs, replace it.", "reset")
REBOOT = Advice("Reboot the host when it is idle. If that does not help, power-cycle it or have it serviced.", "reboot")
POWER_CYCLE = Advice(
    "Power-cycle the host (in a cloud, stop and start it). If that does not help, have it serviced.", "power_cycle"
)
REPLACE = Advice("Take the GPU out of service, and ask its vendor for a replacement.", "replace")
ON_PURPOSE = "If the hardware was changed on purpose, delete /var/lib/gpufleet/links.json."
FOR_BREAKDOWN = {reason_for(GPU_LOST): REBOOT, reason_for(RESET_REQUIRED): RESET}
