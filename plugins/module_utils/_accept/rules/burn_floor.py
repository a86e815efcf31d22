"""The least that a sound device reaches in the burn, from what its tensor cores could do at most."""

from __future__ import annotations

import re

from ..._benchmark.model.series import Device
from ..._host.model.gpu import Gpu
from ..._host.model.versions import numeric

# The compute capability, the names that it holds for, and the dense 16-bit operations of one SM in one tick when the
# sums are in 32 bits. Where models of one architecture differ, and no name tells them apart, this is the slower kind.
_TENSOR_CORES = (
    (r"7\.0", "", 1024),
    (r"7\.5", r"\bT4G?\b|RTX", 512),  # The other Turing cards have no tensor cores.
    (r"8\.0", "", 2048),
    (r"8\.[69]|12\.\d+", "", 512),
    (r"9\.0", r"H[128]00\b", 4096),
    (r"9\.0", "", 1024),  # The H20's are cut down.
    (r"10\.\d+", "", 8192),
)
# Live H100 and H200 boards of 700 W reach 63% of the peak at their highest clock. The data sheet takes a lower one.
_MEASURED, _MEASURED_SHARE = ("2330", "2335"), 0.5
_HOPPER_SHARE, _UNMEASURED_SHARE = 1 / 3, 0.25
# Memory and the idle chip draw their power in any case, so speed may fall faster than the limit.
_POWER_EXPONENT = 1.5
_VGPU = re.compile(r"^GRID |-\d+[ABCQ]$")


def burn_floor(device: Device, multiprocessors: int | None, locked_clocks: object) -> float | None:
    """In TFLOPS. None for an architecture that is not known, and for a vGPU, which shares its time with others."""
    gpu = device.gpu
    per_tick, megahertz = _operations_per_tick(gpu), _highest_clock(gpu, locked_clocks)
    if not (per_tick and megahertz and multiprocessors) or _VGPU.search(gpu.name or ""):
        return None
    limit, usual = gpu.settings.power_limit, gpu.limits.power_default
    power = min(limit / usual, 1) ** _POWER_EXPONENT if limit and usual else 1
    return round(float(per_tick * multiprocessors * megahertz / 1e6 * _share(device) * power), 1)


def _operations_per_tick(gpu: Gpu) -> int | None:
    fitting = (
        operations
        for capability, names, operations in _TENSOR_CORES
        if re.fullmatch(capability, gpu.compute_capability or "") and re.search(names, gpu.name or "")
    )
    return next(fitting, None)


def _highest_clock(gpu: Gpu, locked: object) -> int | None:
    """A GPU boosts beyond its default application clock, and keeps to one that was set."""
    if not (most := gpu.limits.graphics_clock_max):
        return None
    asked = (gpu.settings.application_clocks or (None, None))[1]
    caps = (
        asked if asked != gpu.limits.graphics_clock_default else None,
        locked[-1] if isinstance(locked, tuple) else 0,
    )
    return int(min(filter(None, (most, *caps))))


def _share(device: Device) -> float:
    gpu = device.gpu
    memory_clock = (gpu.settings.application_clocks or (None, None))[0]
    if device.mig or (memory_clock and memory_clock < (gpu.limits.memory_clock_max or 0)):
        return _UNMEASURED_SHARE
    if gpu.device_id in _MEASURED:
        return _MEASURED_SHARE
    return _HOPPER_SHARE if numeric(gpu.compute_capability or "") == (9, 0) else _UNMEASURED_SHARE
