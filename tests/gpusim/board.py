"""What a GPU says of its board and its sensors, as nvidia-smi and NVML both report it."""

from __future__ import annotations

from gpusim import errors
from gpusim.driver import Driver
from gpusim.errors import DeviceError
from gpusim.state import Gpu

VBIOS_VERSION = "96.00.99.00.01"
INFOROM_VERSION = "G520.0200.00.05"
PART_NUMBER = "692-2G520-0200-000"
CELSIUS = 30
# NVML's numbers. It calls any other architecture unknown.
ARCHITECTURES = {"Pascal": 4, "Volta": 5, "Turing": 6, "Ampere": 7, "Ada Lovelace": 8, "Hopper": 9, "Blackwell": 10}


def bar1_mib(driver: Driver, minor: int) -> list[int]:
    """Total, used and free. From Ampere on, the window covers all of the memory."""
    kind = driver.gpu(minor).type
    total = 1 << (kind.memory_mib - 1).bit_length() if kind.capability >= [8] else 256
    return [total, 1, total - 1]


def power_draw_mw(gpu: Gpu) -> int:
    return gpu.type.watts[2] * 100


def firmware_version(driver: Driver, minor: int) -> str:
    """Of the GPU's system processor, which came with Turing."""
    if driver.gpu(minor).type.capability < [7, 5]:
        raise DeviceError(errors.NOT_SUPPORTED)
    return driver.version


def temperature_limit(driver: Driver, minor: int, which: int) -> int:
    """By NVML's number: for a shutdown, for a slowdown, of the memory, and of the GPU."""
    limits = driver.gpu(minor).type.family.temperature_limits
    if which >= len(limits) or not limits[which]:
        raise DeviceError(errors.NOT_SUPPORTED)
    return limits[which]
