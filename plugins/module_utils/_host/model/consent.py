"""What the operator allows a run to disturb."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from .errors import Refused
from .values import is_unset, items, shown, switch

DCGM_SERVICE = "nvidia-dcgm"


@dataclass(frozen=True)
class Consent:
    reboot: bool = False
    # Reloading the kernel module, or resetting a GPU.
    reload: bool = False
    # Units that may be stopped and started again, without ".service".
    stop_services: tuple[str, ...] = ()
    # The drain evicts the pods that watch the GPUs.
    evict_agents: bool = False
    # The services that the collection has set up may be stopped too. The boot restore could not start them again.
    stops_own: bool = field(default=False, compare=False)


def parse_consent(options: Mapping[str, object]) -> Consent:
    services = options.get("stop_services")
    named = () if is_unset(services) else tuple(_unit(name) for name in items(services, "stop_services"))
    return Consent(
        reboot=bool(switch(options.get("allow_reboot"), "allow_reboot")),
        reload=bool(switch(options.get("allow_reload"), "allow_reload")),
        stop_services=(*named, *[DCGM_SERVICE] * bool(wants_dcgm(options))),
        evict_agents=str(options.get("drain_method")).strip().lower() == "kubernetes",
        stops_own=True,
    )


def wants_dcgm(options: Mapping[str, object]) -> bool | None:
    """A version asks for it too."""
    enabled = switch(options.get("dcgm_enabled"), "gpu_dcgm_enabled")
    return True if enabled is None and not is_unset(options.get("dcgm_version")) else enabled


def _unit(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w.@:-]*", name.strip(), re.ASCII):
        raise Refused(f"stop_services has {shown(name)}, which is not a service's name. An example: nvidia-dcgm.")
    return name.strip().removesuffix(".service")
