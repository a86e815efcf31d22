"""What a host keeps to work without Ansible: the core, nvidia-ml-py, and the unit and the command that run them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from .core_names import CORE, PACKAGE, RUNTIME_FOLDER

COMMAND = "/usr/local/bin/gpufleet"
_COMMAND_TEXT = f"""\
#!{{python}} -I
# Managed by gpufleet.nvidia.
import sys

sys.path.insert(0, "{RUNTIME_FOLDER}/{CORE}")
from {PACKAGE}._monitor.cli import main

sys.exit(main())
"""

UNIT = "gpufleet-restore"
UNIT_PATH = f"/etc/systemd/system/{UNIT}.service"
# What hands out or watches the GPUs waits for the unit, so that it finds the layout and does not hold a GPU whose mode
# is to change. Without default dependencies nothing else does, and SSH least of all.
_UNIT_TEXT = f"""\
# Managed by gpufleet.nvidia.
[Unit]
Description=Restore the MIG layout and settings of NVIDIA GPUs
DefaultDependencies=no
After=basic.target nvidia-persistenced.service nvidia-fabricmanager.service
Before=nvidia-gpu-reset.target nvidia-dcgm.service dcgm-exporter.service nvsm.service
Before=docker.service containerd.service crio.service podman-restart.service kubelet.service
Before=k3s.service k3s-agent.service rke2-server.service rke2-agent.service slurmd.service shutdown.target
Conflicts=shutdown.target

[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart={{python}} -I {RUNTIME_FOLDER}/{CORE}
TimeoutStartSec=300
TimeoutStopSec=10

[Install]
WantedBy=multi-user.target
"""


def command_text(python: str) -> str:
    return _COMMAND_TEXT.format(python=python)


def unit_text(python: str) -> str:
    return _UNIT_TEXT.format(python=python)


def interpreter_in(text: str | None) -> str | None:
    """The one that the unit's or the command's text names."""
    found = re.search(r"^(?:#!|ExecStart=)(/\S+) -I\b", text or "", re.M)
    return found[1] if found else None


@dataclass(frozen=True)
class Interpreter:
    """The Python that is to run the core, or whole sentences on why there is none."""

    path: str = ""
    problem: str = ""


@dataclass(frozen=True)
class BootFiles:
    """What a host has for the boot restore."""

    saved: Mapping[str, Any]
    # By name in RUNTIME_FOLDER. A file that is damaged, or that another user can write, has an empty one.
    digests: Mapping[str, str]
    has_systemd: bool
    unit_text: str | None
    unit_enabled: bool
    # The host has files that name its devices, which are rewritten at boot.
    names_devices: bool
    command_text: str | None = None
    # The monitor needs the copies too.
    is_monitored: bool = False
    # It is looked for only where a plan may install the unit or the command.
    python: Interpreter = Interpreter()
