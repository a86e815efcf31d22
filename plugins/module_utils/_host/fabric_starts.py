"""How often Fabric Manager has started since the GPUs were last new to it: after a boot, a load or a reset of all.

From the H100 on, a second start leaves NVLink multicast broken, and no GPU reports that. Times are time.monotonic's.
"""

from __future__ import annotations

import contextlib
import json
import re
import time

from . import systemd
from .machine import Machine
from .model.errors import GpufleetError

# The driver logs no reset, so we note when the GPUs became `fresh`, or when we knew that they were `stale`.
_NOTE = "/run/gpufleet-fabric"
_STARTED = "Successfully configured all the available"
# From the start of a message, since any user can have a file's name logged.
_LOADED = re.compile(r"^\[ *(\d+\.\d+)\](?: ?\[ *[TC]\d+\])? NVRM: loading NVIDIA", re.M)


def note_fresh(machine: Machine) -> None:
    machine.write(_NOTE, f"fresh {time.monotonic()}\n")


def note_stale(machine: Machine) -> None:
    machine.write(_NOTE, f"stale {time.monotonic()}\n")


def is_known_stale(machine: Machine) -> bool:
    """We have seen it start again with no reset."""
    return bool(_since_reload(machine, _noted(machine, "stale")))


def count_starts(machine: Machine, service: str) -> int:
    """Those that came as far as setting up the switches."""
    if not systemd.is_present(machine):
        return 0
    starts: list[float] = []
    with contextlib.suppress(GpufleetError, ValueError, KeyError):
        # Only root may read the journal, and it may have been cleaned out. systemd knows the last start.
        starts = _logged_starts(machine, service) or _last_start(machine, service)
    fresh = max(_noted(machine, "fresh"), default=0)
    return len(_since_reload(machine, [each for each in starts if each > fresh]))


def _noted(machine: Machine, word: str) -> list[float]:
    said, _space, moment = (machine.value(_NOTE) or "").partition(" ")
    with contextlib.suppress(ValueError):
        return [float(moment)] if said == word else []
    return []


def _logged_starts(machine: Machine, service: str) -> list[float]:
    options = ("--boot", "--quiet", "--output=json", f"--unit={service}.service", f"--grep={_STARTED}")
    lines = machine.run(["journalctl", *options]).stdout.splitlines() if machine.which("journalctl") else []
    entries = [json.loads(line) for line in lines]
    once_each = {each.get("_SYSTEMD_INVOCATION_ID") or each["__CURSOR"]: each for each in entries}
    return [int(each["__MONOTONIC_TIMESTAMP"]) / 1e6 for each in once_each.values()]


def _last_start(machine: Machine, service: str) -> list[float]:
    query = ("systemctl", "show", "--value", "--property=ActiveEnterTimestampMonotonic", f"{service}.service")
    microseconds = int(machine.run(query).stdout)
    return [microseconds / 1e6] if microseconds else []


def _since_reload(machine: Machine, moments: list[float]) -> list[float]:
    """sysfs dates a file when it is first looked at, which may be late. So the kernel's log must show a reload too."""
    with contextlib.suppress(GpufleetError, OSError):
        if moments:
            loaded = machine.path("/sys/module/nvidia/version").stat().st_mtime - time.time() + time.monotonic()
            loads = _LOADED.findall(machine.run(["dmesg"]).stdout) if loaded > min(moments) else []
            # After a long uptime, the buffer has lost the first load.
            if len(loads) > 1 or (loads and float(loads[0]) > min(moments)):
                return [each for each in moments if each > loaded]
    return moments
