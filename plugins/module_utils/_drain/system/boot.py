"""What tells this boot of the host from the one that its scheduler may remember."""

from __future__ import annotations

import time

from ..._host.holders import list_pids
from ..._host.machine import Machine
from ..model.devices import Devices

_AGENTS = {"slurm": "slurmd", "kubernetes": "kubelet"}


def look_at_boot(machine: Machine, method: str) -> Devices:
    """It asks nothing of the driver, which may hang."""
    looked_at = int(time.time())
    names = (machine.value(f"/proc/{pid}/comm") for pid in list_pids(machine))
    return Devices(
        boot_id=machine.boot_id() or "",
        booted_at=int(machine.boot_time() or 0),
        agent_missing_at=0 if _AGENTS[method] in names else looked_at,
    )
