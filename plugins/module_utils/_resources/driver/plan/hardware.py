"""What a host's GPUs demand of a driver."""

from __future__ import annotations

from ...._host.model.catalogue import model_of
from ...._host.model.driver_support import OPEN_BY_DEFAULT_FROM, OPEN_ONLY_FROM, support_for
from ...._host.model.errors import Refused
from ...._host.model.host import Host, PciDevice
from ...._host.model.purpose import is_kept_for_guests
from ..model.system import System
from ..model.wanted import WantedDriver


def gpus_to_drive(host: Host) -> tuple[PciDevice, ...]:
    """All but those that are kept for virtual machines or the like."""
    return tuple(device for device in host.pci if device.is_gpu and not is_kept_for_guests(device))


def rival_driver(host: Host) -> str | None:
    return next((gpu.bound_to for gpu in gpus_to_drive(host) if gpu.bound_to not in (None, "nvidia")), None)


def required_flavour(host: Host) -> str | None:
    return next(filter(None, (support_for(gpu.device).flavour for gpu in gpus_to_drive(host))), None)


def check_hardware(host: Host, branch: int, flavour: str) -> None:
    for gpu in gpus_to_drive(host):
        support, model = support_for(gpu.device), model_of(gpu.device)
        place = "" if host.is_image else f" at {gpu.address}"
        name = f"{model.name if model else f'GPU 10de:{gpu.device}'}{place} ({support.architecture})"
        if branch < support.first_branch:
            raise Refused(f"The {name} needs driver branch {support.first_branch} or later, not {branch}.")
        if support.last_branch and branch > support.last_branch:
            raise Refused(f"The last driver branch for the {name} is {support.last_branch}, not {branch}.")
        if support.flavour not in (None, flavour):
            raise Refused(
                f"The {name} works only with the {support.flavour} kernel module, not the {flavour} one. "
                "Leave gpu_driver_kernel_module unset to have it chosen. One host cannot load both."
            )
    if flavour == "proprietary" and branch >= OPEN_ONLY_FROM:
        raise Refused(
            f"From branch {OPEN_ONLY_FROM} on there is only the open kernel module. "
            "Leave gpu_driver_kernel_module unset, or choose an earlier branch."
        )


def choose_flavour(host: Host, system: System, wanted: WantedDriver, branch: int) -> str:
    if settled := wanted.kernel_module or required_flavour(host):
        return settled
    if branch >= OPEN_ONLY_FROM:
        return "open"
    # A package's name need not tell what loads: EKS's images swap the module at boot.
    present = host.driver.kernel_module if host.answers else system.flavour
    return present or ("open" if branch >= OPEN_BY_DEFAULT_FROM else "proprietary")
