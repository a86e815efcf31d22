"""Reads the YAML files in `models/`: one per host model, and `gpu_types.yml`."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from gpusim.errors import SimulatorError
from gpusim.fault_options import one_of
from gpusim.state import Family, GpuType, Interface, PciDevice, Profile

MODELS = Path(__file__).parent / "models"
NVIDIA = 0x10DE


@dataclass(frozen=True)
class HostModel:
    """A kind of host. `models/hosts/xe9680-h100.yml` explains the file format."""

    name: str
    dmi: dict[str, str]
    virtual: bool
    reset_allowed: bool
    kernel: str
    gpus: dict[str, GpuType]  # by PCI address, in bus order
    nvswitches: list[PciDevice]
    other_pci: list[PciDevice]
    interfaces: list[Interface]
    driver: str | None
    driver_source: str  # nvidia, ubuntu or lambda
    files: dict[str, str]  # platform markers: content by path, relative to the root


@functools.cache
def _read(path: Path) -> Any:
    return yaml.load(path.read_text(), Loader=yaml.CSafeLoader)


def host_model_names() -> list[str]:
    return sorted(path.stem for path in (MODELS / "hosts").glob("*.yml"))


def load_gpu_type(key: str) -> GpuType:
    catalogue = _read(MODELS / "gpu_types.yml")
    if key not in catalogue["types"]:
        raise SimulatorError(f"unknown GPU type '{key}'; choose from {', '.join(catalogue['types'])}")
    entry = catalogue["types"][key]
    shapes = catalogue["shapes"][entry["shapes"]] if "shapes" in entry else {}
    profiles = []
    for profile_id, (name, memory_gib, sms) in entry.get("profiles", {}).items():
        enum, max_count, starts, size = shapes[profile_id]
        profiles.append(
            Profile(
                name=name,
                id=profile_id,
                enum=enum,
                slices=int(name[0]),
                max_count=max_count,
                memory_mib=round(memory_gib * 16) * 64,
                sms=sms,
                starts=starts,
                size=size,
            )
        )
    return GpuType(
        key=key,
        name=entry["name"],
        architecture=entry["architecture"],
        family=Family(**catalogue["families"][entry["architecture"]]),
        capability=entry["capability"],
        device_id=entry["pci"][0],
        subsystem_id=entry["pci"][1],
        memory_mib=entry["memory"],
        ecc_cost_mib=entry.get("ecc_cost", 0),
        watts=entry["watts"],
        max_clocks=entry["clocks"][:2],
        default_graphics_clock=entry["clocks"][2],
        lower_memory_clocks=entry.get("lower_memory_clocks", []),
        memory_bus_bits=entry["buses"][0],
        pcie_generation=entry["buses"][1],
        reports_fabric=entry.get("fabric", False),
        profiles=profiles,
        nvlinks=entry.get("nvlinks", 0),
        unwired_links=entry.get("unwired_links"),
        pcie_width=entry.get("pcie_width", 16),
        pci_class=entry.get("pci_class", 0x030200),
        has_ecc=entry.get("ecc", True),
        rack_scale=entry.get("rack_scale", False),
    )


def _gpu_types(listing: str) -> list[GpuType]:
    types = []
    for term in filter(None, listing.split("+")):
        key, star, count = term.partition("*")
        if star and not count.isdigit():
            raise SimulatorError(f"'{term}' is not TYPE or TYPE*COUNT")
        key, _, lanes = key.partition("@x")
        gpu_type = load_gpu_type(key)
        if lanes:
            gpu_type.pcie_width = gpu_type.port_width = int(one_of(lanes, ["1", "4", "8", "16"]))
        types += [gpu_type] * int(count or 1)
    return types


def load_host_model(name: str, gpus: str | None = None) -> HostModel:
    if name not in host_model_names():
        raise SimulatorError(f"unknown model '{name}'; choose from {', '.join(host_model_names())}")
    entry = _read(MODELS / "hosts" / f"{name}.yml")
    types = _gpu_types(gpus or entry.get("gpus", ""))
    slots = entry.get("gpu_slots", [])
    if len(types) > len(slots):
        raise SimulatorError(f"model '{name}' has room for {len(slots)} GPUs, not {len(types)}")
    switches = entry.get("nvswitches", {"slots": []})
    return HostModel(
        name=name,
        dmi=entry["dmi"],
        virtual=entry["virtual"],
        reset_allowed=entry.get("reset_allowed", True),
        kernel=entry["kernel"],
        gpus={f"0000:{slot}.0": gpu_type for slot, gpu_type in zip(slots, types, strict=False)},
        nvswitches=[
            PciDevice(address=f"0000:{slot}.0", vendor=NVIDIA, device=switches["device"], pci_class=0x068000)
            for slot in switches["slots"]
        ],
        other_pci=[PciDevice(**device) for device in entry["other_pci"]],
        interfaces=[Interface(**interface) for interface in entry["interfaces"]],
        driver=entry["driver"]["version"],
        driver_source=entry["driver"]["source"],
        files=entry.get("files", {}),
    )
