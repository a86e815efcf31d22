"""The advice that several checks give."""

from __future__ import annotations

from ..._host.model.errors import GPU_LOST, RESET_REQUIRED, reason_for
from .finding import Advice

# These say what gpu_repair does and give no order, since its own report quotes them.
BY_RESET = "gpu_repair with gpu_allow_reload resets the GPU once it is idle."
BY_REBOOT = "gpu_repair with gpu_allow_reboot reboots the host once it is idle."
# gpu_repair leaves a host alone that is fit for work.
BY_MAINTENANCE = (
    "gpu_maintain with --limit for this host, gpu_maintain_reboot: always and gpu_allow_reboot "
    "reboots it once it is idle."
)
RESET = Advice(f"{BY_RESET} If the fault comes back, replace the GPU.", "reset")
REBOOT = Advice(f"{BY_REBOOT} If that does not help, power-cycle it or have it serviced.", "reboot")
POWER_CYCLE = Advice(
    "Power-cycle the host (in a cloud, stop and start it). If that does not help, have it serviced.", "power_cycle"
)
REPLACE = Advice("Take the GPU out of service, and ask its vendor for a replacement.", "replace")
ON_PURPOSE = "If the hardware was changed on purpose, delete /var/lib/gpufleet/links.json."
FOR_BREAKDOWN = {reason_for(GPU_LOST): REBOOT, reason_for(RESET_REQUIRED): RESET}
