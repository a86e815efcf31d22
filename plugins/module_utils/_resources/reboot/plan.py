"""Plans the one reboot of a change."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import named, on_off
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RebootNeed, RenamingStep


def reasons_of(reboots: Sequence[RebootNeed]) -> str:
    gpus = {
        each.reason: [other.gpu for other in reboots if other.gpu and other.reason == each.reason] for each in reboots
    }
    return " and ".join(f"{reason} ({named(labels)})" if labels else reason for reason, labels in gpus.items())


def plan_reboot(host: Host, reboots: Sequence[RebootNeed]) -> Plan:
    busy = host.busy_reasons()
    return Plan(
        steps=(RenamingStep("reboot", "host", f"reboot once, for {reasons_of(reboots)}", "host"),),
        deferrals=(f"The host must reboot for {reasons_of(reboots)}, but {'; '.join(busy)}.",) if busy else (),
    )


def plan_side_effects(host: Host, coming: Plan, laid_out: Mapping[str, bool], kernels: Sequence[str]) -> Plan:
    """What the reboot does that nobody asked for.

    `laid_out` has the GPUs whose instances the layout decides, and says whether they are to have any.
    """
    keys = {reboot.key for reboot in coming.reboots}
    taken = {(step.resource, step.target) for step in coming.steps}
    is_unasked = kernels[1:] and not any(key.startswith("kernel") for key in keys)
    effects = [("host", f"boots kernel {kernels[1]} in place of {kernels[0]}")] if is_unasked else []
    if host.driver.awaits_reboot and not any(key.startswith("driver") for key in keys):
        effects.append(("host", f"loads driver {host.driver.on_disk} in place of {host.driver.loaded}"))
    for gpu in host.gpus:
        for name, mode in (("ecc", gpu.ecc), ("mig", gpu.mig)):
            asked = (name, gpu.label) in taken or f"{name} {gpu.pci_address} {on_off(mode.pending)}" in keys
            if mode.current != mode.pending and not asked:
                effects.append((gpu.label, f"turns {name.upper()} {on_off(mode.pending)}, which is pending"))
        if gpu.instances and gpu.pci_address not in laid_out:
            fate = ", which are made again with new UUIDs" if gpu.mig.pending else " for good"
            effects.append((gpu.label, f"wipes the MIG instances{fate}"))
        elif gpu.instances and laid_out[gpu.pci_address]:
            effects.append((gpu.label, "wipes the MIG instances, and the declared ones are made with new UUIDs"))
    return Plan(tuple(RenamingStep("reboot", target, f"the reboot also {effect}") for target, effect in effects))


def refuse_second_reboot(reboots: Sequence[RebootNeed], tried: Collection[str]) -> None:
    """A change that a reboot did not bring about would not be brought about by another."""
    if again := [reboot for reboot in reboots if reboot.key in tried]:
        raise GpufleetError(
            f"The host was rebooted for {reasons_of(again)}, and that did not take effect. "
            "Find the cause, then set gpu_retry_reboot to allow another reboot."
        )
