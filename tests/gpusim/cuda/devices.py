"""The devices that a CUDA process sees, and how fast they are. Copies reach a usual share of their bus's rate."""

from __future__ import annotations

from gpusim import mig
from gpusim.driver import RESERVED_MIB, Driver
from gpusim.state import ComputeInstance, Gpu, GpuInstance

SLOWED_TO = {"hw_power_brake_slowdown": 0.25, "hw_thermal_slowdown": 0.5, "sw_thermal_slowdown": 0.8}


def in_scope(faults: dict[str, int] | None, minor: int | None, version: str) -> list[int]:
    scopes = {f"{gpu}/{driver}" for gpu in ("", minor) for driver in ("", version)}
    return [value for scope, value in (faults or {}).items() if scope in scopes]


class Device:
    """Rates are per nanosecond."""

    def __init__(self, gpu: Gpu, instance: GpuInstance | None = None, compute: ComputeInstance | None = None) -> None:
        kind = gpu.type
        self.gpu = gpu
        self.uuid = compute.uuid if compute else gpu.uuid
        self.sms = max((profile.sms for profile in kind.profiles), default=40)
        memory_mib = kind.memory_mib - kind.ecc_cost_mib * gpu.ecc - RESERVED_MIB
        if instance and compute:
            self.sms = mig.compute_profile_by_id(gpu, instance, compute.profile_id).sms
            memory_mib = mig.profile_by_id(gpu, instance.profile_id).memory_mib
        self.memory = memory_mib << 20
        whole = 0.88 * kind.max_clocks[0] * kind.memory_bus_bits / 4000 * (0.8 if gpu.ecc and kind.ecc_cost_mib else 1)
        self.memory_rate = whole * (memory_mib / kind.memory_mib if instance else 1)
        self.bus_rate = 0.84 * 2 ** (kind.pcie_generation - 3) * (gpu.narrowed_to or kind.pcie_width)
        clock = min(kind.max_clocks[1], gpu.locked_clocks[1]) if gpu.locked_clocks else kind.max_clocks[1]
        self.instruction_rate = self.sms * 64 * clock / 1000 * SLOWED_TO.get(gpu.slowdown or "", 1)


def visible_devices(driver: Driver, names: str | None) -> list[Device]:
    """`names` is CUDA_VISIBLE_DEVICES. Reading it stops at the first entry that names nothing."""
    by_gpu = [
        [Device(gpu, *pair) for pair in mig.devices(gpu)] if gpu.mig else [Device(gpu)]
        for gpu in driver.gpus()
        if not (gpu.lost or gpu.read_error)
    ]
    everything = [device for devices in by_gpu for device in devices]
    chosen = everything if names is None else []
    for name in [] if names is None else names.split(","):
        if name.isdigit():
            found = by_gpu[int(name)][:1] if int(name) < len(by_gpu) else []
        else:
            found = [device for device in everything if len(name) > 4 and device.uuid.startswith(name)]
        if len(found) != 1:
            break
        chosen += found
    partitions = [device for device in chosen if device.gpu.mig]
    return partitions[:1] if partitions and driver.branch < 570 else chosen
