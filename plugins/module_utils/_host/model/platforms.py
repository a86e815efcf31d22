"""What each instance type and server should have. One that is not listed is treated as a generic host."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from .host import Host, PciDevice, Platform


@dataclass(frozen=True)
class Family:
    """Machines that differ only in their number of GPUs. None is not known, and is never checked."""

    model: str | None = None
    device_ids: tuple[str, ...] = ()
    # GPUs by EC2 size. A Lambda type has the number in its name, and an XE9680 always has eight.
    sizes: Mapping[str, int] = field(default_factory=dict)
    # With eight GPUs. Blackwell's switches are not on the bus, and what a Lambda guest sees is not documented.
    nvswitches: int | None = None
    minimum_driver: str | None = None
    # Memory and graphics in MHz, from the EC2 guide.
    clocks: tuple[int, int] | None = None
    # Of each GPU's PCIe link. They belong to the machine: the same GPU has others elsewhere.
    lanes: int | None = None
    # Why this collection cannot manage it.
    unsupported: str | None = None


_BASEBOARD = 8
_SINGLE = dict.fromkeys(("xlarge", "2xlarge", "4xlarge", "8xlarge", "16xlarge"), 1)
_G5 = {**_SINGLE, "12xlarge": 4, "24xlarge": 4, "48xlarge": 8}
_G7 = {**_SINGLE, "12xlarge": 2, "24xlarge": 4, "48xlarge": 8}
_L4 = Family("L4", ("27b8",), _G5, 0, "525", (6251, 2040), lanes=8)
_H200 = Family("H200", ("2335",), {"48xlarge": 8}, 4, "550", (3201, 1980), lanes=16)
_FRACTIONAL = Family(
    unsupported="a fraction of an L4, which works only with AWS's GRID driver. This collection does not manage that"
)


def _other_make(accelerator: str, *device_ids: str) -> Family:
    return Family(device_ids=device_ids, unsupported=f"{accelerator}, and this collection manages only NVIDIA GPUs")


FAMILIES: dict[str, dict[str, Family]] = {
    "aws": {
        "g4ad": _other_make("AMD Radeon GPUs"),
        "g4dn": Family("T4", ("1eb8",), {**_SINGLE, "12xlarge": 4, "metal": 8}, 0, None, (5001, 1590), lanes=8),
        "g5": Family("A10G", ("2237",), _G5, 0, "470", (6250, 1710), lanes=8),
        "g5g": Family("T4G", ("1eb4",), {**_SINGLE, "16xlarge": 2, "metal": 2}, 0, "470.82.01", lanes=8),
        "g6": _L4,
        "gr6": _L4,
        "g6f": _FRACTIONAL,
        "gr6f": _FRACTIONAL,
        "g6e": Family("L40S", ("26b9",), _G5, 0, "535", (9001, 2520), lanes=8),
        "g7": Family("RTX PRO 4500", ("2c3a",), _G7, 0, "595", (12501, 2415)),
        "g7e": Family("RTX PRO 6000", ("2bb5",), _G7, 0, "575", (12481, 2430), lanes=16),
        "p3dn": Family("V100", ("1db1", "1db5"), {"24xlarge": 8}, 0, None, (877, 1530)),
        "p4d": Family("A100", ("20b0",), {"24xlarge": 8}, 6, None, (1215, 1410), lanes=16),
        "p4de": Family("A100", ("20b2",), {"24xlarge": 8}, 6, None, (1593, 1410), lanes=16),
        "p5": Family("H100", ("2330",), {"4xlarge": 1, "48xlarge": 8}, 4, "530", (2619, 1980), lanes=16),
        "p5e": _H200,
        "p5en": _H200,
        "p6-b200": Family("B200", ("2901",), {"48xlarge": 8}, None, "570", (3996, 1965)),
        "p6-b300": Family("B300", ("3182",), {"48xlarge": 8}, None, "580", (3996, 2032)),
    },
    "lambda": {
        "a10": Family("A10", ("2236",)),
        "a100": Family("A100", ("20b0", "20b2", "20b5", "20f1")),
        "a6000": Family("A6000"),
        "b200": Family("B200", ("2901",)),
        "gh200": Family("GH200", ("2342", "2348")),
        "h100": Family("H100", ("2330", "2331")),
        "rtx6000": Family("RTX 6000"),
        "v100": Family("V100", ("1db1", "1db5")),
    },
    "xe9680": {
        "a100": Family("A100", ("20b2",), nvswitches=6, lanes=16),
        "h100": Family("H100", ("2330",), nvswitches=4, minimum_driver="525.85.12", lanes=16),
        "h20": Family("H20", ("2329", "232c"), nvswitches=4, lanes=16),
        "h200": Family("H200", ("2335",), nvswitches=4, lanes=16),
        "mi300x": _other_make("AMD Instinct MI300X", "1002:74a1", "1002:74a2", "1002:74a5", "1002:74a9", "1002:74b5"),
        "gaudi": _other_make("Intel Gaudi accelerators", "1da3:1020", "1da3:1060", "1da3:1063"),
    },
}


def as_declared(host: Host, name: str | None, instance_type: str | None, private_ip: str | None) -> Host:
    """The host with the operator's word on it. A Lambda instance cannot tell its own type.

    What the host itself shows that it should have still stands, since every module goes by that.
    """
    found = host.platform
    platform = replace(
        found,
        name=name or found.name,
        instance_type=found.instance_type or instance_type,
        private_ip=private_ip or found.private_ip,
    )
    settled = found.expected_model or found.unsupported
    return replace(host, platform=platform if settled else with_expectations(platform, host.pci))


def with_expectations(platform: Platform, pci: Sequence[PciDevice]) -> Platform:
    """Add what the host should have, and how it falls short of that. A number of GPUs that is given stands."""
    family, gpus = look_up(platform, pci)
    if family.unsupported:
        return replace(platform, unsupported=f"This {title_of(platform)} has {family.unsupported}.")
    switches = family.nvswitches if gpus == _BASEBOARD or family.nvswitches is None else 0
    if platform.expected_gpus is not None:
        gpus, switches = platform.expected_gpus, switches if platform.expected_gpus else None
    if gpus is None:
        return platform
    counts = (
        (sum(device.is_gpu for device in pci), gpus, "GPUs"),
        (sum(device.is_nvswitch for device in pci), switches or 0, "NVSwitches"),
    )
    lacking = " and ".join(f"{found} of {expected} {what}" for found, expected, what in counts if found < expected)
    return replace(
        platform,
        expected_model=family.model,
        expected_gpus=gpus,
        expected_nvswitches=switches,
        minimum_driver=family.minimum_driver,
        shortfall=f"This {title_of(platform)} has {lacking} on its PCI bus." if lacking else None,
    )


def unexpected_gpus(platform: Platform, pci: Sequence[PciDevice]) -> tuple[PciDevice, ...]:
    """Those of another model than the host should have."""
    known = look_up(platform, pci)[0].device_ids
    return tuple(device for device in pci if device.is_gpu and known and device.device not in known)


def recommended_clocks(device_id: str | None) -> tuple[int, int] | None:
    """By the GPU and not by the instance type, so that a module needs no word on the platform to agree with a plan."""
    return next((family.clocks for family in FAMILIES["aws"].values() if device_id in family.device_ids), None)


def default_reboot_timeout(platform: Platform) -> int:
    """An XE9680 takes minutes to test its memory and train its links."""
    return 1800 if platform.name == "xe9680" else 900


def title_of(platform: Platform) -> str:
    return "XE9680" if platform.name == "xe9680" else platform.instance_type or "host"


def look_up(platform: Platform, pci: Sequence[PciDevice]) -> tuple[Family, int | None]:
    families = FAMILIES.get(platform.name, {})
    if platform.name == "xe9680":
        # DMI is the same for every variant.
        ids = (device.device if device.is_gpu else f"{device.vendor}:{device.device}" for device in pci)
        variants = (family for each in ids for family in families.values() if each in family.device_ids)
        return next(variants, Family()), _BASEBOARD
    if platform.name == "lambda":
        named = re.match(r"gpu_([1-9][0-9]?)x_([a-z0-9]+)", platform.instance_type or "")
        return (families[named[2]], int(named[1])) if named and named[2] in families else (Family(), None)
    name, _dot, size = (platform.instance_type or "").partition(".")
    family = families.get(name, Family())
    return family, family.sizes.get(size)
