"""What it means that a host shows no GPU. Playbooks, roles and modules all go by this."""

from __future__ import annotations

from .errors import Refused
from .host import Host

_REPAIR = "Repair or replace the host or, if the GPUs were removed on purpose, set gpu_expected_gpus."
ONLY_SOFTWARE = (
    "The host has nvidia-smi, and no NVIDIA GPU on its PCI bus. If it should have some, set gpu_expected_gpus, so "
    "that this fails. If not, set it to 0."
)


def why_gpus_are_missing(host: Host) -> str | None:
    """It has none, though the operator, its platform or its own record says that it should."""
    return f"{host.platform.shortfall} {_REPAIR}" if host.platform.shortfall and not host.gpus else None


def require_expected_gpus(host: Host) -> None:
    if why := why_gpus_are_missing(host):
        raise Refused(why)


def may_have_lost_gpus(host: Host) -> bool:
    """It has none, and nothing says how many it should have."""
    return not (host.gpus or host.platform.unsupported) and host.platform.expected_gpus is None
