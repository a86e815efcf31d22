"""Tells the GPUs that are not for a host's own work from those that are broken."""

from __future__ import annotations

from dataclasses import replace

from .driver_support import support_for
from .gpu import Gpu
from .host import DriverState, PciDevice
from .versions import branch_of

# Names on the PCI bus, in lower case, of the drivers that a blacklist and a reboot get rid of.
RIVALS = ("nouveau", "nova", "novacore", "nova_core", "nova-core")
_DGX_DISPLAY = ("1fb0", "1485")


def is_kept_for_guests(device: PciDevice) -> bool:
    return (device.bound_to or "nvidia").lower() not in ("nvidia", *RIVALS)


def is_too_old(device_id: str, driver: DriverState) -> bool:
    support, branch = support_for(device_id), branch_of(driver.loaded or "0")
    return (support.flavour, driver.kernel_module) == ("proprietary", "open") or branch > (
        support.last_branch or branch
    )


def mismatch_of(device: PciDevice, driver: DriverState) -> str | None:
    """Why the loaded driver has passed this GPU over, where that is no fault of the GPU."""
    support = support_for(device.device)
    if driver.status == "ok" and driver.loaded and device.bound_to != "nvidia":
        if is_too_old(device.device, driver):
            return f"it is too old for the {driver.kernel_module} kernel module of driver {driver.loaded}"
        if support.flavour not in (None, driver.kernel_module):
            return f"it needs the {support.flavour} kernel module"
        if branch_of(driver.loaded) < support.first_branch:
            return f"it needs driver branch {support.first_branch} or later"
    return None if device.bound_to in (None, "nvidia") else f"it is bound to {device.bound_to}, not to nvidia"


def with_purpose(gpu: Gpu, device: PciDevice, driver: DriverState, *, excluded: bool, others_answer: bool) -> Gpu:
    if "DGX Display" in (gpu.name or "") or (device.device, device.subsystem) == _DGX_DISPLAY:
        return replace(gpu, set_aside="it is the display card")
    if gpu.error is None:
        return gpu
    aside = None
    if is_kept_for_guests(device):
        aside = f"it is kept for virtual machines, on {device.bound_to}"
    elif excluded:
        aside = "the module option NVreg_ExcludedGpus names it"
    elif others_answer and device.bound_to != "nvidia" and is_too_old(device.device, driver):
        aside = mismatch_of(device, driver)
    return replace(gpu, error=aside or mismatch_of(device, driver) or gpu.error, set_aside=aside)
