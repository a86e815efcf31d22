"""What a host keeps for use at boot: a copy of the core and of nvidia-ml-py, and the unit that runs them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

RUNTIME_FOLDER = "/usr/local/lib/gpufleet"
CORE = "core.zip"
BINDING = "pynvml.py"

UNIT = "gpufleet-restore"
UNIT_PATH = f"/etc/systemd/system/{UNIT}.service"
# Without default dependencies, multi-user.target does not wait for the unit. Only slurmd does, since it exits
# if it finds MIG on and no instances.
UNIT_TEXT = f"""\
# Managed by gpufleet.nvidia.
[Unit]
Description=Restore the MIG layout and settings of NVIDIA GPUs
DefaultDependencies=no
After=basic.target nvidia-persistenced.service nvidia-fabricmanager.service
Before=slurmd.service shutdown.target
Conflicts=shutdown.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/bin/python3 -I {RUNTIME_FOLDER}/{CORE}
TimeoutStartSec=300
TimeoutStopSec=10

[Install]
WantedBy=multi-user.target
"""


@dataclass(frozen=True)
class BootFiles:
    """What a host has for the boot restore."""

    saved: Mapping[str, Any]
    # SHA-256, by name in RUNTIME_FOLDER.
    digests: Mapping[str, str]
    has_systemd: bool
    unit_text: str | None
    unit_enabled: bool
    # The host has files that name its devices, which are rewritten at boot.
    names_devices: bool
