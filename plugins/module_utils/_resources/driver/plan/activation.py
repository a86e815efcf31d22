"""How the module on disk gets into the kernel: by loading it, by a reload, or by a reboot."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ...._host.model.consent import Consent
from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.plan import Plan, RebootNeed, RenamingStep
from ..model.actions import Load, Reload
from ..model.system import OWN_SERVICES, Blocker


@dataclass(frozen=True)
class Gap:
    """How the loaded module differs from what the host will have on disk."""

    # The version to load afterwards. None: no module is to be loaded.
    version: str | None
    key: str
    reason: str
    # The steps that open the gap are still to come.
    planned: bool
    # Those steps leave the GPUs unusable until the gap is closed.
    breaks_gpus: bool


def plan_load(version: str) -> Plan:
    return Plan(steps=(RenamingStep("driver", "kernel module", f"load {version}", action=Load(version)),))


def plan_eviction(rival: str, *, staged: bool) -> Plan:
    """A rival may drive the console, and leaves a GPU in a state that only a reset clears."""
    return Plan(reboots=(RebootNeed(f"driver instead of {rival}", f"the change from {rival} to nvidia", staged),))


def plan_swap(host: Host, gap: Gap, consent: Consent, blockers: Sequence[Blocker]) -> Plan:
    in_the_way = unstoppable(blockers, consent)
    busy = why_left_alone(host)
    if consent.reload and not in_the_way:
        services = tuple(name for name in consent.stop_services if any(each.service == name for each in blockers))
        summary = f"reload it, for {gap.reason}" if gap.version else "unload it"
        return Plan(
            (RenamingStep("driver", "kernel module", summary, "host", Reload(gap.version, services)),), deferrals=busy
        )
    obstacle = describe_obstacle(in_the_way)
    if gap.breaks_gpus and not consent.reboot:
        remedy = f"{obstacle} Or set gpu_allow_reboot: true."
        if not consent.reload:
            remedy = "Set gpu_allow_reload: true to swap the module while the host is idle, or gpu_allow_reboot: true."
        refusal = f"Changing the driver under the loaded module {host.driver.loaded} would leave the GPUs unusable."
        return Plan(refusals=(f"{refusal} {remedy}",))
    return Plan(
        reboots=(RebootNeed(gap.key, gap.reason, staged=not gap.planned),),
        deferrals=busy if gap.breaks_gpus else (),
        warnings=(f"The driver needs a reboot. {obstacle}",) if in_the_way else (),
    )


def why_left_alone(host: Host) -> tuple[str, ...]:
    reasons = host.busy_reasons()
    return (f"The driver is left as it is: {'; '.join(reasons)}.",) if reasons else ()


def unstoppable(blockers: Sequence[Blocker], consent: Consent) -> list[Blocker]:
    return [blocker for blocker in blockers if blocker.service not in (*OWN_SERVICES, *consent.stop_services)]


def describe_obstacle(blockers: Sequence[Blocker], act: str = "reload") -> str:
    services = sorted({blocker.service for blocker in blockers if blocker.service})
    advice = (
        f" To let a run stop and restart services, add to gpu_stop_services: {listed(services)}." if services else ""
    )
    return f"A {act} is blocked by {listed(blocker.description for blocker in blockers)}.{advice}"
