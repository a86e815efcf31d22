"""A host without a snapshot is taken to be a new one of its instance type, whose GPUs are known by their model."""

from __future__ import annotations

from dataclasses import asdict

from ...module_utils._engine.request import Request
from ...module_utils._engine.snapshot.privacy import THIS_BOOT
from ...module_utils._host.model.catalogue import model_of
from ...module_utils._host.model.gpu import Gpu
from ...module_utils._host.model.host import NVIDIA, DriverState, Host, PciDevice, Platform
from ...module_utils._host.model.platforms import look_up
from ...module_utils._resources.ecc.resource import Ecc
from ...module_utils._resources.mig.resource import Mig
from ...module_utils._resources.settings.resource import Settings
from .stand_in import HostSnapshot

_UNSEEN = "the host has no snapshot"


def presumed_hosts(instance_type: str) -> list[HostSnapshot]:
    """One for each board that the type may have. None if the type is not known."""
    for platform in (Platform(name, instance_type) for name in ("aws", "lambda")):
        family, count = look_up(platform, ())
        if family.unsupported:
            return [_presumed(platform, "", 0, 0)]
        if count and family.device_ids:
            return [_presumed(platform, device, count, family.nvswitches or 0) for device in family.device_ids]
    return []


def names_single_gpus(request: Request) -> bool:
    """By what only the host has: a UUID, a PCI address or a board's subsystem ID."""
    selectors = [request.resource(Ecc).gpus, *(entry.selector for entry in request.resource(Mig).layout)]
    selectors += [entry.selector for entry in request.resource(Settings).entries]
    return any(
        each.uuids or each.addresses or any(subsystem for _device, subsystem in each.device_ids or ())
        for each in selectors
        if each
    )


def _presumed(platform: Platform, device: str, count: int, switches: int) -> HostSnapshot:
    model = model_of(device)
    name, capability = (model.name, model.compute_capability) if model else (None, None)
    gpus = tuple(
        Gpu(
            f"unknown-{index}",
            device,
            index=index,
            name=name,
            compute_capability=capability,
            processes=(),
            error=_UNSEEN,
        )
        for index in range(count)
    )
    pci = [PciDevice(gpu.pci_address, NVIDIA, device, None, "0302", "nvidia") for gpu in gpus]
    pci += [PciDevice("unknown", NVIDIA, "", None, "0680", None)] * switches
    host = Host(driver=DriverState("unseen", error=_UNSEEN), gpus=gpus, boot_id=THIS_BOOT)
    return HostSnapshot(host, {"pci": list(map(asdict, pci)), "platform": asdict(platform)})
