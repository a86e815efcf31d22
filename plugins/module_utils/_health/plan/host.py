"""Checks of the host as a whole."""

from __future__ import annotations

from collections.abc import Iterator

from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._resources.driver.plan.fabric import fabric_problem
from ..model.finding import HOST, Finding
from ..model.readings import CudaProbe

_REPAIR_DRIVER = "Run gpu_setup.yml with gpu_driver_version set, which repairs the driver."
_POWER_CYCLE = "Power-cycle the host (in a cloud, stop and start it). If that does not help, have it serviced."
_START_FABRIC = (
    "Run gpu_setup.yml with gpu_driver_version set, which installs and starts the matching Fabric Manager, "
    "or read `journalctl -u nvidia-fabricmanager`."
)
_SYSTEM_NOT_READY = 802
_CUDA_ADVICE = {
    _SYSTEM_NOT_READY: "The NVLink fabric is not ready, although nvidia-smi works. See the fabric check.",
    803: f"libcuda and the loaded module differ in version. {_REPAIR_DRIVER}",
    804: "A cuda-compat package hides the driver's own libcuda. Remove it, or take it off the loader's path.",
}
_OTHER_CUDA_ADVICE = "Check that the driver's CUDA library is installed and `modprobe nvidia_uvm` works, then reboot."


def not_checked(check: str, why: str, advice: str = "Check again once the driver answers.") -> Finding:
    return Finding(check, HOST, "warning", f"The {check} check could not run: {why}.", advice)


def check_count(host: Host) -> tuple[Finding, ...]:
    count = len(host.gpus)
    agreed = f"The PCI bus and the driver agree on {count}" if host.answers else f"The PCI bus has {count}"
    return tuple(_count_problems(host)) or (Finding("gpu_count", HOST, "pass", f"{agreed} GPU{'s' * (count != 1)}."),)


def _count_problems(host: Host) -> Iterator[Finding]:
    count, expected = len(host.gpus), host.platform.expected_gpus
    if expected and count != expected:
        message = f"The PCI bus has {count} NVIDIA GPUs, and the host should have {expected}."
        if count < expected:
            advice = f"{_POWER_CYCLE} If GPUs were removed on purpose, set gpu_expected_gpus."
            yield Finding("gpu_count", HOST, "failure", message, advice)
        else:
            yield Finding("gpu_count", HOST, "warning", message, "Check that the platform is recognised rightly.")
    silent = [gpu for gpu in host.gpus if gpu.error and host.answers]
    for gpu in silent:
        message = (
            f"The PCI bus has {count} GPUs and the driver answers for {count - len(silent)}, "
            f"not for {gpu.pci_address}: {gpu.error}."
        )
        yield Finding("gpu_count", gpu.label, "failure", message, _POWER_CYCLE)


def check_driver(host: Host) -> Finding:
    driver = host.driver
    if not host.answers:
        needs_reboot = driver.awaits_reboot or driver.status == "unresponsive"
        advice = "Reboot the host when it is idle." if needs_reboot else _REPAIR_DRIVER
        return Finding("driver", HOST, "failure", f"The GPUs cannot be used: {driver.error}.", advice)
    if driver.loaded and driver.on_disk not in (None, driver.loaded):
        message = f"Driver {driver.loaded} is loaded, but the next boot loads {driver.on_disk} beside its libraries."
        return Finding("driver", HOST, "warning", message, f"Do not reboot yet. {_REPAIR_DRIVER}")
    version = f" on {driver.loaded}" if driver.loaded else ""
    return Finding("driver", HOST, "pass", f"The kernel module and the library agree{version}.")


def check_fabric(host: Host) -> Finding:
    fabric, expected = host.fabric, host.platform.expected_nvswitches
    if problem := fabric_problem(host):
        advice = _START_FABRIC if fabric.required else "The fabric is run outside this guest. Replace the instance."
        return Finding("fabric", HOST, "failure", problem, advice)
    if expected and fabric.nvswitches < expected:
        message = f"The host shows {fabric.nvswitches} NVSwitches, and this kind of host has {expected}."
        return Finding("fabric", HOST, "warning", message, _POWER_CYCLE)
    return Finding("fabric", HOST, "pass", "The fabric is ready." if fabric.required else "There is no NVSwitch.")


def devices_to_probe(host: Host) -> tuple[str, ...]:
    """The whole GPUs or, failing those, one MIG device: before R570, a MIG device hides every other device."""
    whole = tuple(gpu.uuid for gpu in host.gpus if gpu.uuid and not gpu.error and not gpu.mig.current)
    return whole or tuple(device.uuid for gpu in host.gpus for device in gpu.mig_devices if device.uuid)[:1]


def check_cuda(probe: CudaProbe) -> Finding:
    if probe.error:
        advice = _CUDA_ADVICE.get(probe.code or 0, _OTHER_CUDA_ADVICE)
        return Finding("cuda", HOST, "failure", f"CUDA does not initialise: {probe.error}", advice)
    if probe.found < probe.asked_for:
        message = f"CUDA finds {probe.found} of the {probe.asked_for} devices that the driver lists."
        return Finding("cuda", HOST, "failure", message, _OTHER_CUDA_ADVICE)
    return Finding("cuda", HOST, "pass", "CUDA initialises.")


def check_mig(host: Host) -> tuple[Finding, ...]:
    """A warning only, since a scheduler may create instances on demand."""
    advice = "Give it profiles in gpu_mig_layout, or turn MIG off, unless a scheduler creates its instances."
    found = tuple(
        Finding("mig", gpu.label, "warning", f"{gpu.label} has MIG on and no instances, so it runs nothing.", advice)
        for gpu in host.gpus
        if gpu.mig.current and not gpu.mig_devices
    )
    partitioned = listed(gpu.label for gpu in host.gpus if gpu.mig.current)
    message = f"MIG has instances on {partitioned}." if partitioned else "MIG is off."
    return found or (Finding("mig", HOST, "pass", message),)
