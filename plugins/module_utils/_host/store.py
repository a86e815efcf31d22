"""The files that the collection keeps on a host. Each is JSON with a format number, and is written atomically."""

from __future__ import annotations

import errno
import json
from collections.abc import Callable, Mapping
from typing import Any

from .machine import Machine
from .model.errors import Damaged, GpufleetError, Superseded
from .recording import recorded

FORMAT = 1
STATE = "/etc/gpufleet/state.json"
HANDOVER = "/etc/gpufleet/handover.json"
MONITOR = "/etc/gpufleet/monitor.json"
CHANGE = "/var/lib/gpufleet/change.json"
LAST_CHANGE = "/var/lib/gpufleet/last_change.json"
CLOCKS = "/var/lib/gpufleet/clocks.json"
DRAIN = "/var/lib/gpufleet/drain.json"
HALT = "/var/lib/gpufleet/halt.json"
HARDWARE = "/var/lib/gpufleet/hardware.json"
HOLD = "/var/lib/gpufleet/hold.json"
LINKS = "/var/lib/gpufleet/links.json"
REPAIRS = "/var/lib/gpufleet/repairs.json"
KERNEL = "/var/lib/gpufleet/kernel.json"
MAINTENANCE = "/var/lib/gpufleet/maintenance.json"
UPDATES = "/var/lib/gpufleet/updates.json"
SOAK = "/var/lib/gpufleet/soak.json"
BASELINES = "/var/lib/gpufleet/baselines.json"
# It is deleted when the disk is full, and so gives room to record that a sick or held node has been drained.
SPARE = "/var/lib/gpufleet/monitor.spare"
# The time of this boot's last change to the MIG devices, in seconds. A slurmd from before it has not seen them.
DEVICES_CHANGED = "/run/gpufleet-devices.changed"
# The same of a repair's last reset. A slurmd from between the two has seen the GPUs without their layout.
DEVICES_WIPED = "/run/gpufleet-devices.wiped"

# What a file must hold to be taken for whole.
_CHANGE_KEYS = {
    "before": dict,
    "steps": list,
    "attempt": int,
    "touched": dict,
    "outdated": dict,
    "keep": dict,
    "reboots": list,
}
_KEYS: dict[str, dict[str, type]] = {
    STATE: {"gpus": dict},
    HANDOVER: {},
    KERNEL: {"release": str, "passed_over": str, "cause": str},
    CHANGE: _CHANGE_KEYS,
    LAST_CHANGE: _CHANGE_KEYS,
    CLOCKS: {"gpus": dict},
    DRAIN: {"method": str, "node": str},
    HALT: {"hosts": list, "steps": list},
    HARDWARE: {"gpus": int},
    HOLD: {"reason": str, "by": str, "since": float},
    LINKS: {"gpus": dict, "most": dict},
    REPAIRS: {"attempts": list},
    MAINTENANCE: {"asked": str, "began": float, "hosts": list},
    UPDATES: {"left": list, "to_come": dict},
    MONITOR: {"health_ignore": list, "drain": dict},
    SOAK: {"soaks": dict},
    BASELINES: {"workloads": dict},
}


@recorded("stored", assume=None)
def load(machine: Machine, path: str) -> dict[str, Any] | None:
    """None if there is no such file. One that cannot be understood is refused, so that it is never overwritten."""
    try:
        content = json.loads(machine.read_bytes(path))
    except (OSError, ValueError) as error:
        machine.require_trusted(path)
        if not machine.exists(path):
            return None
        raise Damaged(f"{path} cannot be read ({error}). Repair it, or move it away.") from None
    version = content.get("format") if isinstance(content, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise Damaged(f"{path} has format {version}, from a newer gpufleet.nvidia. Upgrade the collection.")
    if version != FORMAT or not all(isinstance(content.get(key), kind) for key, kind in _KEYS[path].items()):
        raise Damaged(f"{path} is damaged: it lacks what a file of format {FORMAT} holds. Repair it, or move it away.")
    return dict(content)


def save(machine: Machine, path: str, content: Mapping[str, object]) -> None:
    machine.write(path, json.dumps({**content, "format": FORMAT}, indent=2, sort_keys=True) + "\n")


def with_spare_room(machine: Machine, write: Callable[[], None]) -> None:
    """For what must be written before a node can be taken out."""
    try:
        write()
    except GpufleetError as error:
        if getattr(error.__cause__, "errno", None) not in (errno.ENOSPC, errno.EDQUOT):
            raise
        machine.remove(SPARE)
        write()


def require_run(machine: Machine, run: str) -> None:
    """A live run cannot be told from one that was cut off, so the latest to begin has the host, and the other stops."""
    if (load(machine, CHANGE) or {}).get("run") != run:
        raise Superseded("Another run has taken over the change to this host, so this one stopped.")


def load_saved(machine: Machine) -> dict[str, Any]:
    """What is restored at boot, by PCI address."""
    saved: dict[str, Any] = (load(machine, STATE) or {"gpus": {}})["gpus"]
    for address, entry in saved.items():
        if not isinstance(entry, dict) or not all(isinstance(entry.get(key, {}), dict) for key in ("mig", "settings")):
            raise Damaged(f"{STATE} is damaged at {address}. Repair it, or move it away.")
    return saved


def load_clocks(machine: Machine, boot_id: str | None) -> dict[str, Any]:
    """The clocks that were locked in this boot, by PCI address."""
    record = load(machine, CLOCKS)
    if record is None or record.get("boot_id") != boot_id:
        return {}
    return {
        address: tuple(clocks) if isinstance(clocks, list) else clocks for address, clocks in record["gpus"].items()
    }


def save_clocks(machine: Machine, boot_id: str | None, clocks: Mapping[str, object]) -> None:
    save(machine, CLOCKS, {"boot_id": boot_id, "gpus": clocks})


def forget_clocks(machine: Machine, address: str | None = None) -> None:
    """An unload unlocks every GPU's clocks, and a reset those of one."""
    if record := load(machine, CLOCKS):
        kept = {other: clocks for other, clocks in record["gpus"].items() if address not in (None, other)}
        save_clocks(machine, record.get("boot_id"), kept)
