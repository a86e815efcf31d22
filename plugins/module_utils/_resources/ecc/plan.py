"""Plans ECC mode. A write changes only the pending mode, which a reboot makes current."""

from __future__ import annotations

from ..._host.model.errors import NOT_SUPPORTED, Refused, reason_for
from ..._host.model.gpu import Gpu, on_off
from ..._host.model.host import Host
from ..._host.model.plan import Difference, Plan, RebootNeed, StagingStep
from ..._host.model.selector import Selector
from ..._host.model.targets import plan_each


def plan_ecc(host: Host, enabled: bool, selector: Selector) -> Plan:
    return plan_each(host, ((gpu, enabled) for gpu in selector.select(host)), _plan_gpu)


def _plan_gpu(gpu: Gpu, enabled: bool) -> Plan:
    wanted = on_off(enabled)

    def reboot(staged: bool) -> tuple[RebootNeed, ...]:
        return (RebootNeed(f"ecc {gpu.pci_address} {wanted}", f"ECC {wanted}", staged, gpu.label),)

    if gpu.error:
        # Data-centre GPUs leave the factory with ECC on.
        step = StagingStep("ecc", gpu.label, f"turn ECC {wanted}, unless it is", "nothing" if enabled else "host")
        return Plan((step,), () if enabled else reboot(staged=False))
    if gpu.ecc.current is None:
        reason = gpu.unavailable.get("ecc")
        if reason != reason_for(NOT_SUPPORTED):
            raise Refused(f"does not tell its ECC mode: {reason}.")
        if enabled:
            raise Refused("has no ECC. Leave it out of the selection.")
        return Plan()
    if gpu.ecc.pending == enabled:
        return Plan(reboots=() if gpu.ecc.current == enabled else reboot(staged=True))
    before = f"ECC {on_off(gpu.ecc.current)}"
    if gpu.ecc.current == enabled:
        step = StagingStep(
            "ecc", gpu.label, f"cancel the pending change, and keep ECC {wanted}", action=gpu.pci_address
        )
        return Plan((step,), differences=(Difference(gpu.label, f"{before}, pending {on_off(not enabled)}", before),))
    step = StagingStep("ecc", gpu.label, f"turn ECC {wanted} at the next reboot", "host", gpu.pci_address)
    difference = Difference(gpu.label, before, f"ECC {wanted} after a reboot")
    return Plan((step,), reboot(staged=False), differences=(difference,))
