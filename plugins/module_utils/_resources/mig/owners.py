"""Other programs that manage MIG. Two managers would undo each other's work."""

from __future__ import annotations

import os
import re

from ..._host import gpu_operator, systemd
from ..._host.machine import Machine
from ..._host.recording import recorded

_OPERATOR_MARKERS = ("/run/nvidia/validations", "/run/nvidia/driver/usr", "/var/log/pods/*_nvidia-mig-manager-*")
_LSF_FOLDERS = ("/etc", "/opt/ibm/lsfsuite/lsf/conf", "/opt/ibm/lsf*/conf", "/opt/lsf/conf", "/usr/share/lsf/conf")


@recorded("mig_owners", assume=())
def other_mig_owners(machine: Machine, *, ignore_gpu_operator: bool = False) -> tuple[str, ...]:
    """For each, who it is and how to hand over."""
    owners = []
    if systemd.is_enabled(machine, "nvidia-mig-manager"):
        owners.append(
            "nvidia-mig-manager.service is enabled, and applies its own MIG layout at every boot. To hand over, run "
            "`systemctl disable nvidia-mig-manager.service`; gpu_mig_parted_file keeps its configuration in use."
        )
    if not ignore_gpu_operator and runs_gpu_operator(machine):
        owners.append(
            "The Kubernetes GPU Operator runs on this host, and its MIG manager would undo the layout. To hand over, "
            "label the node nvidia.com/gpu.deploy.mig-manager=false, and set gpu_mig_ignore_gpu_operator."
        )
    if path := _lsf_managing_mig(machine):
        owners.append(
            f"LSF creates and destroys MIG instances here (LSF_MANAGE_MIG=Y in {path}). To hand over, wait for the "
            "cluster's MIG jobs, set it to N and restart the LSF daemons."
        )
    return tuple(owners)


def runs_gpu_operator(machine: Machine) -> bool:
    return any(map(machine.glob, _OPERATOR_MARKERS)) or gpu_operator.is_starting(machine)


def _lsf_managing_mig(machine: Machine) -> str | None:
    folders = filter(None, (os.environ.get("LSF_ENVDIR"), *_LSF_FOLDERS))
    for path in (found for folder in folders for found in machine.glob(f"{folder}/lsf.conf")):
        values = re.findall(r"""^\s*LSF_MANAGE_MIG\s*=\s*["']?(\w*)""", machine.read(path) or "", re.M)
        if values and values[-1].upper() in ("Y", "YES"):
            return path
    return None
