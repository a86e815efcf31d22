"""The machines that an image is for."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..._host.model.catalogue import MODELS
from ..._host.model.errors import Refused
from ..._host.model.host import NVIDIA, Host, PciDevice, Platform
from ..._host.model.platforms import FAMILIES, look_up
from ..._host.model.system import BRIDGE_MODULES
from ..._host.model.values import shown

# Boards of these GPUs have NVSwitches: on the PCI bus, or behind ConnectX functions.
_SWITCHES_ON_BUS, _SWITCHES_OFF_BUS = ("20b0", "20b2", "2329", "232c", "2330", "2335"), ("2901", "3182")
_BOARD = 8


@dataclass(frozen=True)
class Image:
    title: str
    device_ids: tuple[str, ...]
    has_switches: bool
    minimum_driver: str | None = None

    def imagined_on(self, host: Host) -> Host:
        """The build host, with the GPUs and switches that the image will find."""
        pci = [PciDevice("the image's GPU", NVIDIA, device, None, "0302", None) for device in self.device_ids]
        off_the_bus = self.has_switches and bool(set(self.device_ids) & set(_SWITCHES_OFF_BUS))
        pci += [PciDevice("the image's switch", NVIDIA, "", None, "0680", None)] * (
            self.has_switches and not off_the_bus
        )
        fabric = replace(host.fabric, required=self.has_switches, missing_modules=BRIDGE_MODULES * off_the_bus)
        platform = Platform(instance_type=self.title, expected_model="NVIDIA", minimum_driver=self.minimum_driver)
        return replace(host, pci=tuple(pci), fabric=fabric, platform=platform, is_image=True)


def parse_image(value: object, name: str) -> Image:
    """An instance type, the XE9680, or words of a GPU model's name."""
    text = " ".join(str(value).lower().split())
    if text.removeprefix("dell ").removeprefix("poweredge ") == "xe9680":
        ids = tuple(each for family in FAMILIES["xe9680"].values() if family.model for each in family.device_ids)
        return Image("XE9680", ids, has_switches=True)
    for platform in ("aws", "lambda"):
        family, gpus = look_up(Platform(platform, text), ())
        if family.unsupported:
            raise Refused(f"{name} is {shown(value)}, which has {family.unsupported}.")
        if gpus and family.device_ids:
            return Image(
                text, family.device_ids, gpus == _BOARD and _may_have_switches(family.device_ids), family.minimum_driver
            )
    words = set(re.split(r"[ _-]+", text)) - {"nvidia", "tesla"}
    ids = tuple(device for device, model in MODELS.items() if words and words <= _words_of(device, model.name))
    if not ids:
        raise Refused(
            f"{name} is {shown(value)}, which is no instance type or GPU model that this collection knows. "
            "Examples: p5.48xlarge, gpu_8x_h100_sxm5, xe9680, H100, H100 PCIe, T4."
        )
    return Image(text, ids, _may_have_switches(ids))


def _may_have_switches(device_ids: tuple[str, ...]) -> bool:
    return bool(set(device_ids) & {*_SWITCHES_ON_BUS, *_SWITCHES_OFF_BUS})


def _words_of(device_id: str, model: str) -> set[str]:
    """The driver's names of the later SXM GPUs do not say so."""
    return {*re.split(r"[ -]", model.lower()), *(("sxm", "sxm5") if _may_have_switches((device_id,)) else ())}
