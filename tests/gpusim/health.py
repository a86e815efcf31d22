"""A GPU's links, error counters and slowdowns, as nvidia-smi and NVML both report them."""

from __future__ import annotations

from gpusim import errors
from gpusim.driver import Driver
from gpusim.errors import DeviceError
from gpusim.lifecycle import has_switches

SLOWDOWN_BITS = {
    "hw_slowdown": 0x08,
    "sw_thermal_slowdown": 0x20,
    "hw_thermal_slowdown": 0x40,
    "hw_power_brake_slowdown": 0x80,
}
GPU_IDLE = 0x01
SPARE_ROWS = 8  # of each bank
REPAIR_FLAGS = ("channel_repair_pending", "tpc_repair_pending", "unrepairable_memory")
# By NVML's number: as nvidia-smi's manual names it, and as the kernel does.
RECOVERY_ACTIONS = {
    0: ("None", "None"),
    1: ("Reset", "GPU Reset Required"),
    2: ("Reboot", "Node Reboot Required"),
    3: ("Drain P2P", "Drain P2P"),
    4: ("Drain and Reset", "Drain and Reset"),
}
# Where each field of the fabric's health mask starts, and the value that says that all is not well.
FABRIC_FIELDS = {
    "bandwidth": (0, 1),
    "route_recovery_in_progress": (2, 1),
    "route_unhealthy": (4, 1),
    "access_timeout_recovery": (6, 1),
    "incorrect_configuration": (8, 4),
}


def pcie_link(driver: Driver, minor: int) -> list[int]:
    """The current width, the most lanes, and the highest generation."""
    gpu = driver.gpu(minor, "health")
    return [gpu.narrowed_to or gpu.type.pcie_width, 16, gpu.type.pcie_generation]


def nvlinks(driver: Driver, minor: int) -> list[bool]:
    """Whether each link is up. Without NVSwitches or a bridge there is nothing at the other end."""
    gpu, state = driver.gpu(minor, "health"), driver.state
    if gpu.mig or not gpu.type.nvlinks or state.nvlink_disabled:
        raise DeviceError(errors.NOT_SUPPORTED)
    # Fabric Manager trains the links of an A100. Later GPUs train their own.
    trained = gpu.type.rack_scale or (has_switches(state) and (state.fabric_manager or gpu.type.reports_fabric))
    wired = range(gpu.type.nvlinks) if trained else gpu.bridged_links or ()
    return [link in wired and link not in (gpu.links_down or ()) for link in range(gpu.type.nvlinks)]


def ecc_errors(driver: Driver, minor: int, uncorrected: bool, aggregate: bool) -> list[int]:
    """In SRAM and in DRAM, over the board's life or since the driver was loaded."""
    gpu = driver.gpu(minor, "health")
    if not (gpu.ecc and gpu.type.has_ecc):
        raise DeviceError(errors.NOT_SUPPORTED)
    return [0, (gpu.uncorrectable_errors + gpu.repairs * aggregate) * uncorrected]


def remapped_rows(driver: Driver, minor: int) -> list[int]:
    """For correctable errors, for uncorrectable ones, pending and failed."""
    gpu = driver.gpu(minor, "health")
    if gpu.instances or gpu.type.capability < [8]:
        raise DeviceError(errors.NOT_SUPPORTED)
    return [0, gpu.repairs, gpu.repair_pending, gpu.repair_failed]


def spare_rows(driver: Driver, minor: int) -> list[int]:
    """How many banks have all, most, some, few and none of their spare rows left. Each repair hits another bank."""
    gpu = driver.gpu(minor)
    repairs, banks = remapped_rows(driver, minor)[1] - SPARE_ROWS * gpu.spent_banks, gpu.type.family.memory_banks
    return [max(banks - repairs - gpu.spent_banks, 0), min(repairs, banks), 0, 0, gpu.spent_banks]


def repair_flags(driver: Driver, minor: int) -> dict[str, bool]:
    if driver.gpu(minor).type.capability < [8]:
        raise DeviceError(errors.NOT_SUPPORTED)
    gpu = driver.gpu(minor, "health")
    return {name: name in (gpu.repair_flags or ()) for name in REPAIR_FLAGS}


def retired_pages(driver: Driver, minor: int) -> list[int]:
    """For single-bit errors, for double-bit ones, and pending."""
    gpu = driver.gpu(minor, "health")
    if gpu.type.capability >= [8]:
        raise DeviceError(errors.NOT_SUPPORTED)
    return [0, gpu.repairs, gpu.repair_pending]


def slowdowns(driver: Driver, minor: int) -> int:
    """NVML's bit mask. A cause in hardware also sets the general bit."""
    gpu = driver.gpu(minor, "health")
    if (cause := gpu.slowdown) is None:
        return 0 if driver.is_working(gpu) else GPU_IDLE
    return SLOWDOWN_BITS[cause] | SLOWDOWN_BITS["hw_slowdown"] * cause.startswith("hw_")


def recovery_action(driver: Driver, minor: int) -> int:
    gpu = driver.gpu(minor, "health")
    if driver.branch < 570:
        raise DeviceError(errors.NOT_SUPPORTED)
    return gpu.recovery_action


def sram_threshold_exceeded(driver: Driver, minor: int) -> bool:
    gpu = driver.gpu(minor)
    if driver.branch < 550 or gpu.type.capability < [8] or not gpu.ecc:
        raise DeviceError(errors.NOT_SUPPORTED)
    return driver.gpu(minor, "health").sram_exceeded


def fabric_health(driver: Driver, minor: int) -> list[int]:
    """The mask, and the summary that only Blackwell gives: 1 is healthy, 2 unhealthy and 3 limited."""
    gpu = driver.gpu(minor, "fabric")
    summary = 2 if gpu.fabric_mask >> 2 else 3 if gpu.fabric_mask else 1
    return [gpu.fabric_mask, summary * (gpu.type.capability >= [10] and driver.branch >= 580)]
