"""The values that `--query-gpu` and `-q -x` report, by the name of the query field."""

from __future__ import annotations

import time

from gpusim import errors, health
from gpusim.driver import FABRIC_COMPLETED, Driver, bus_id
from gpusim.errors import DeviceError
from gpusim.state import Gpu

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

COMPUTE_MODES = {0: "Default", 2: "Prohibited", 3: "Exclusive_Process"}


def _switch(enabled: bool) -> str:
    return "Enabled" if enabled else "Disabled"


def _watts(driver: Driver, gpu: Gpu, position: int) -> str:
    return f"{driver.power_limits_mw(gpu.minor)[position] / 1000:.2f}"


def _unsupported(*_: object) -> str:
    raise DeviceError(errors.NOT_SUPPORTED)


def _named(number: int, *names: str) -> str:
    """Zero means not supported, and the names count from one."""
    return names[number - 1] if number else _unsupported()


def _fabric_field(name: str) -> Callable[[Driver, Gpu], str]:
    shift, value = health.FABRIC_FIELDS[name]
    word = {"bandwidth": "Degraded", "incorrect_configuration": "No Partition"}.get(name, "True")
    return lambda d, g: _named(bool(health.fabric_health(d, g.minor)[0] >> shift & value), word)


def _utilisation(driver: Driver, gpu: Gpu) -> object:
    return _unsupported() if gpu.mig else 100 * bool(driver.jobs(gpu.minor))


def _yes(value: object) -> str:
    return "Yes" if value else "No"


def _slowed(cause: str) -> Callable[[Driver, Gpu], str]:
    return lambda d, g: "Active" if health.slowdowns(d, g.minor) & health.SLOWDOWN_BITS[cause] else "Not Active"


READERS: dict[str, Callable[[Driver, Gpu], object]] = {
    "timestamp": lambda d, g: time.strftime("%Y/%m/%d %H:%M:%S.000"),
    "driver_version": lambda d, g: d.version,
    "count": lambda d, g: len(d.gpus()),
    "index": lambda d, g: d.index(g.minor),
    "name": lambda d, g: g.type.name,
    "serial": lambda d, g: g.board_serial,
    "uuid": lambda d, g: g.uuid,
    "vbios_version": lambda d, g: "96.00.99.00.01",
    "compute_cap": lambda d, g: ".".join(map(str, g.type.capability)),
    "pci.bus_id": lambda d, g: bus_id(g),
    "pci.domain": lambda d, g: "0x0000",
    "pci.bus": lambda d, g: f"0x{g.address[5:7].upper()}",
    "pci.device": lambda d, g: f"0x{g.address[8:10].upper()}",
    "pci.device_id": lambda d, g: f"0x{g.type.device_id:04X}10DE",
    "pci.sub_device_id": lambda d, g: f"0x{g.type.subsystem_id:04X}10DE",
    "persistence_mode": lambda d, g: _switch(d.gpu(g.minor, "persistence").persistence),
    "compute_mode": lambda d, g: COMPUTE_MODES[d.gpu(g.minor, "compute-mode").compute_mode],
    "pstate": lambda d, g: "P0",
    "temperature.gpu": lambda d, g: 30,
    "utilization.gpu": _utilisation,
    "utilization.memory": _utilisation,
    "memory.total": lambda d, g: d.memory_mib(g.minor)[0],
    "memory.reserved": lambda d, g: d.memory_mib(g.minor)[1],
    "memory.used": lambda d, g: d.memory_mib(g.minor)[2],
    "memory.free": lambda d, g: d.memory_mib(g.minor)[3],
    "ecc.mode.current": lambda d, g: _switch(d.ecc_mode(g.minor)[0]),
    "ecc.mode.pending": lambda d, g: _switch(d.ecc_mode(g.minor)[1]),
    "mig.mode.current": lambda d, g: _switch(d.mig_mode(g.minor)[0]),
    "mig.mode.pending": lambda d, g: _switch(d.mig_mode(g.minor)[1]),
    "power.draw": lambda d, g: f"{g.type.watts[2] / 10:.2f}",
    "power.limit": lambda d, g: _watts(d, g, 0),
    "enforced.power.limit": lambda d, g: _watts(d, g, 0),
    "power.min_limit": lambda d, g: _watts(d, g, 1),
    "power.default_limit": lambda d, g: _watts(d, g, 2),
    "power.max_limit": lambda d, g: _watts(d, g, 3),
    "clocks.current.memory": lambda d, g: d.current_clocks(g.minor)[0],
    "clocks.current.graphics": lambda d, g: d.current_clocks(g.minor)[1],
    "clocks.current.sm": lambda d, g: d.current_clocks(g.minor)[1],
    "clocks.max.memory": lambda d, g: d.max_clocks(g.minor)[0],
    "clocks.max.graphics": lambda d, g: d.max_clocks(g.minor)[1],
    "clocks.max.sm": lambda d, g: d.max_clocks(g.minor)[1],
    "clocks.applications.memory": lambda d, g: d.applications_clocks(g.minor)[0],
    "clocks.applications.graphics": lambda d, g: d.applications_clocks(g.minor)[1],
    "clocks.default_applications.memory": lambda d, g: d.applications_clocks(g.minor, default=True)[0],
    "clocks.default_applications.graphics": lambda d, g: d.applications_clocks(g.minor, default=True)[1],
    "fabric.state": lambda d, g: _named(d.fabric_state(g.minor), "Not Started", "In Progress", "Completed"),
    "fabric.status": lambda d, g: _named(d.fabric_state(g.minor) == FABRIC_COMPLETED, "Success"),
    "fabric.health.summary": lambda d, g: _named(
        health.fabric_health(d, g.minor)[1], "Healthy", "Unhealthy", "Limited Capacity"
    ),
    **{f"fabric.health.{name}": _fabric_field(name) for name in health.FABRIC_FIELDS},
    "gpu_recovery_action": lambda d, g: health.RECOVERY_ACTIONS[health.recovery_action(d, g.minor)][0],
    "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": lambda d, g: _yes(
        health.sram_threshold_exceeded(d, g.minor)
    ),
    "reset_status.reset_required": lambda d, g: "No",
    "reset_status.drain_and_reset_recommended": lambda d, g: "No",
    "remapped_rows.correctable": lambda d, g: health.remapped_rows(d, g.minor)[0],
    "remapped_rows.uncorrectable": lambda d, g: health.remapped_rows(d, g.minor)[1],
    "remapped_rows.pending": lambda d, g: _yes(health.remapped_rows(d, g.minor)[2]),
    "remapped_rows.failure": lambda d, g: _yes(health.remapped_rows(d, g.minor)[3]),
    "retired_pages.single_bit_ecc.count": lambda d, g: health.retired_pages(d, g.minor)[0],
    "retired_pages.double_bit.count": lambda d, g: health.retired_pages(d, g.minor)[1],
    "retired_pages.pending": lambda d, g: _yes(health.retired_pages(d, g.minor)[2]),
    "pcie.link.gen.max": lambda d, g: health.pcie_link(d, g.minor)[2],
    "pcie.link.width.current": lambda d, g: health.pcie_link(d, g.minor)[0],
    "pcie.link.width.max": lambda d, g: health.pcie_link(d, g.minor)[1],
    "ecc.errors.uncorrected.volatile.sram": lambda d, g: health.uncorrectable_errors(d, g.minor)[0],
    "ecc.errors.uncorrected.volatile.dram": lambda d, g: health.uncorrectable_errors(d, g.minor)[1],
    "ecc.errors.uncorrected.volatile.total": lambda d, g: sum(health.uncorrectable_errors(d, g.minor)),
    **{
        f"clocks_{word}_reasons.{cause}": _slowed(cause)
        for word in ("event", "throttle")
        for cause in health.SLOWDOWN_BITS
    },
}
UNITS = {"memory.": "MiB", "power.": "W", "enforced.power.": "W", "clocks.": "MHz", "utilization.": "%"}


def unit_of(field: str) -> str:
    return next((unit for prefix, unit in UNITS.items() if field.startswith(prefix)), "")


def read(driver: Driver, gpu: Gpu, field: str, *, units: bool = True, failure: str = "{}") -> str:
    """The field's value, or why there is none, put into `failure`. A field with no reader is not available."""
    try:
        value = READERS.get(field, _unsupported)(driver, gpu)
    except DeviceError as error:
        return failure.format("N/A" if error.code == errors.NOT_SUPPORTED else error)
    return f"{value} {unit_of(field) if units else ''}".rstrip()
