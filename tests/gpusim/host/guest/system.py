"""What the host's stand-in programs share: its kernels, its GPUs and the faults in force."""

import json
import os
import re
import sys
from pathlib import Path

from gpusim.host.guest.paths import MACHINE, SHARED
from gpusim.machine import Machine

FAULTS = Path(SHARED, "faults")
# Set while the simulator itself changes a host, which is not a write that the host received.
UNLOGGED = "GPUSIM_UNLOGGED"

machine = Machine(MACHINE)


def version_key(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)]


def running_kernel() -> str:
    return os.uname().release


def installed_kernels(root: Path = Path("/")) -> list[str]:
    """Oldest first."""
    return sorted((image.name.removeprefix("vmlinuz-") for image in root.glob("boot/vmlinuz-*")), key=version_key)


def fault(name: str) -> dict[str, str] | None:
    """The options of a fault, or None if it is not in force."""
    path = FAULTS / name
    return dict(json.loads(path.read_text())) if path.exists() else None


def fault_hits(name: str, version: str) -> bool:
    options = fault(name)
    return options is not None and options.get("version", version) == version


def fail(message: str, status: int = 1) -> int:
    print(message, file=sys.stderr)
    return status
