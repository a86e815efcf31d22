"""What a fresh plan must show once the steps have been taken."""

from __future__ import annotations

from collections.abc import Mapping

from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan, combined
from .._resources.base import Resource


def require_met(host: Host, left: Mapping[Resource, Plan]) -> None:
    """Nothing may be left to do, apart from what cannot be done before a reboot that is staged."""
    whole = combined(left.values())
    awaits_reboot = any(reboot.staged for reboot in whole.reboots)
    steps = (
        step
        for resource, plan in left.items()
        for step in plan.steps
        if not (awaits_reboot and (step.action is None or resource.waits_for_reboot(host, step)))
    )
    if unmet := [*whole.refusals, *(f"{step.target}: {step.summary}." for step in steps)]:
        said = " ".join([*unmet, *whole.deferrals])
        raise GpufleetError(f"After the change, the host is not as wanted. Still to do: {said}")
