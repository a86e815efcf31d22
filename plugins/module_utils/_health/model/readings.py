"""What is read for health checks only. None means that the GPU has no such thing, unless `unreadable` says more."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

# NVML's bit for each cause of a slowdown, by nvidia-smi's name for it. Idling and the power cap are normal.
SLOWDOWNS = {
    "hw_slowdown": 0x08,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
}


@dataclass(frozen=True)
class PcieWidth:
    current: int
    most: int


@dataclass(frozen=True)
class NvLinks:
    up: int
    # Empty when none is up, since nvidia-smi then lists none.
    down: tuple[int, ...] = ()


@dataclass(frozen=True)
class RemappedRows:
    count: int
    pending: bool
    failed: bool


@dataclass(frozen=True)
class RetiredPages:
    count: int
    pending: bool


@dataclass(frozen=True)
class GpuHealth:
    """Each field is named after the check that judges it."""

    pcie: PcieWidth | None = None
    nvlink: NvLinks | None = None
    # Uncorrectable errors since the driver was loaded.
    ecc: int | None = None
    row_remapping: RemappedRows | None = None
    retired_pages: RetiredPages | None = None
    slowdown: tuple[str, ...] | None = None
    # Why a field that the GPU may well have could not be read.
    unreadable: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class CudaProbe:
    """What came of initialising CUDA on some devices."""

    asked_for: int
    found: int = 0
    error: str | None = None
    code: int | None = None
