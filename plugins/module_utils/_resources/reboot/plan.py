"""Plans the one reboot of a change."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Reboot, Step


def reasons_of(reboots: Sequence[Reboot]) -> str:
    return ", ".join(dict.fromkeys(reboot.reason for reboot in reboots))


def plan_reboot(host: Host, reboots: Sequence[Reboot]) -> Plan:
    busy = host.busy_reasons()
    return Plan(
        steps=(Step("reboot", "host", f"reboot once, for {reasons_of(reboots)}", "host"),),
        deferrals=(f"The host must reboot for {reasons_of(reboots)}, and {'; '.join(busy)}.",) if busy else (),
    )


def refuse_second_reboot(host: Host, reboots: Sequence[Reboot], change: Mapping[str, Any] | None) -> None:
    """A change that a reboot did not bring about would not be brought about by another."""
    earlier = (change or {}).get("reboots", [])
    tried = {key for past in earlier if past["boot_id"] != host.boot_id for key in past["keys"]}
    if again := [reboot for reboot in reboots if reboot.key in tried]:
        raise GpufleetError(
            f"The host was rebooted for {reasons_of(again)}, and that did not take effect. "
            "Find the cause, then set gpu_retry_reboot to allow another reboot."
        )
