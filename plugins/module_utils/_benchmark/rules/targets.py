"""Which devices a benchmark runs on."""

from __future__ import annotations

from collections.abc import Sequence

from ..._health.model.finding import HOST, Finding
from ..._host.model.errors import Deferred
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..._host.model.selector import Selector
from ..model.series import Device, devices_of

WORKLOAD = "workload"
SEE_HEALTH = "Run health_info to find the cause."


def choose_devices(host: Host, selector: Selector) -> tuple[list[Device], list[Finding]]:
    """The devices, and a finding for each selected GPU that offers none. Raises if one is busy."""
    if host.working_gpus and not host.answers:
        return [], [Finding(WORKLOAD, HOST, "failure", f"Nothing can run: {host.driver.error}.", SEE_HEALTH)]
    devices: list[Device] = []
    findings = []
    for gpu in selector.select(host):
        if finding := _why_unusable(gpu):
            findings.append(finding)
        else:
            devices += devices_of(gpu)
    if busy := why_busy(host, devices):
        raise Deferred(f"The benchmark needs idle GPUs, and {busy}.")
    if not devices and not findings:
        findings.append(Finding(WORKLOAD, HOST, "warning", "No GPU is selected.", "Check the selector."))
    return devices, findings


def why_busy(host: Host, devices: Sequence[Device]) -> str:
    """A job on any instance counts for its whole GPU, whose power and bus the instances share."""
    addresses = {device.gpu.pci_address for device in devices}
    gpus = (gpu for gpu in host.gpus if gpu.pci_address in addresses and gpu.busy)
    return "; ".join(f"{gpu.label} {gpu.why_busy()}" for gpu in gpus)


def _why_unusable(gpu: Gpu) -> Finding | None:
    if gpu.error:
        return Finding(WORKLOAD, gpu.label, "failure", f"{gpu.label} does not answer: {gpu.error}.", SEE_HEALTH)
    if gpu.mig.current and not gpu.mig_devices:
        why = "MIG is on, and it has no instances"
    elif gpu.settings.compute_mode == "prohibited":
        why = "its compute mode is prohibited"
    else:
        return None
    advice = "Change that, or leave it out of the selection."
    return Finding(WORKLOAD, gpu.label, "warning", f"{gpu.label} is not measured: {why}.", advice)
