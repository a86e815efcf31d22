"""The values that `--query-gpu` and `-q -x` report, by the name of the query field."""

from __future__ import annotations

import time

from gpusim import board, errors, health
from gpusim.driver import FABRIC_COMPLETED, Driver, bus_id
from gpusim.errors import DeviceError
from gpusim.state import Gpu

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Reader = Callable[[Driver, Gpu], object]

COMPUTE_MODES = {0: "Default", 2: "Prohibited", 3: "Exclusive_Process"}
_REASON_BITS = {
    "gpu_idle": health.GPU_IDLE,
    "applications_clocks_setting": 0x02,
    "sw_power_cap": 0x04,
    "sync_boost": 0x10,
    **health.SLOWDOWN_BITS,
}
_TIMED_REASONS = "sw_power_cap sync_boost sw_thermal_slowdown hw_thermal_slowdown hw_power_brake_slowdown"
# The parts of health.ecc_errors that each of nvidia-smi's memories adds up.
_MEMORIES = {"sram": slice(0, 1), "dram": slice(1, 2), "device_memory": slice(1, 2), "total": slice(0, 2)}
_SRAM_COUNTERS = "volatile.sram.parity volatile.sram.secded " + " ".join(
    f"aggregate.sram.{name}" for name in ("parity", "secded", "l2", "sm", "mcu", "pcie", "other")
)
# What nothing in the simulator changes.
_FIXED = {
    "vbios_version": board.VBIOS_VERSION,
    "inforom.img": board.INFOROM_VERSION,
    "inforom.oem": "2.1",
    "display_attached": "Yes",
    "display_active": "Disabled",
    "addressing_mode": "None",
    "accounting.mode": "Disabled",
    "accounting.buffer_size": 4000,
    "pci.domain": "0x0000",
    "pstate": "P0",
    "temperature.gpu": board.CELSIUS,
    "platform.chassis_serial_number": "",
    "platform.slot_number": 0,
    "platform.tray_index": 0,
    "platform.host_id": 1,
    "platform.peer_type": "Direct Connected",
    "platform.gpu_fabric_guid": f"0x{0:016x}",
    "fabric.health.partition_assigned": "N/A",
    "reset_status.reset_required": "No",
    "reset_status.drain_and_reset_recommended": "No",
    **{f"encoder.stats.{name}": 0 for name in ("sessionCount", "averageFps", "averageLatency")},
    **{f"protected_memory.{name}": 0 for name in ("total", "used", "free")},
    **{f"clocks_event_reasons_counters.{name}": 0 for name in _TIMED_REASONS.split()},
}


def _switch(enabled: bool) -> str:
    return "Enabled" if enabled else "Disabled"


def _watts(driver: Driver, gpu: Gpu, position: int) -> str:
    return f"{driver.power_limits_mw(gpu.minor)[position] / 1000:.2f}"


def _unsupported(*_: object) -> str:
    raise DeviceError(errors.NOT_SUPPORTED)


def _named(number: int, *names: str) -> str:
    """The names count from one. The fabric's fields have no brackets around N/A, unlike the others."""
    return names[number - 1] if number else "N/A"


def _deprecated(*_: object) -> str:
    raise DeviceError(errors.DEPRECATED)


def _always(value: object) -> Reader:
    return lambda d, g: value


def _from(capability: int, value: object) -> Reader:
    """A value that GPUs have from that major compute capability on."""
    return lambda d, g: value if g.type.capability >= [capability] else _unsupported()


def _fabric_field(name: str) -> Reader:
    shift, value = health.FABRIC_FIELDS[name]
    word = {"bandwidth": "Degraded", "incorrect_configuration": "No Partition"}.get(name, "True")
    return lambda d, g: _named(bool(health.fabric_health(d, g.minor)[0] >> shift & value), word)


def _joined(value: str) -> Reader:
    return lambda d, g: _named(d.fabric_state(g.minor) == FABRIC_COMPLETED, value)


def _errors(kind: str, span: str, memories: slice) -> Reader:
    return lambda d, g: sum(health.ecc_errors(d, g.minor, kind == "uncorrected", span == "aggregate")[memories])


def _sram_errors(driver: Driver, gpu: Gpu) -> int:
    """Only GPUs that have the threshold tell them apart by kind and source."""
    health.sram_threshold_exceeded(driver, gpu.minor)
    return 0


def _inactive_rows(driver: Driver, gpu: Gpu) -> int:
    health.remapped_rows(driver, gpu.minor)  # It fails where no rows are remapped.
    return 0


def _spare_rows(position: int) -> Reader:
    return lambda d, g: health.spare_rows(d, g.minor)[position]


def _draw(_driver: Driver, gpu: Gpu) -> str:
    return f"{board.power_draw_mw(gpu) / 1000:.2f}"


def _generation(driver: Driver, gpu: Gpu) -> int:
    return health.pcie_link(driver, gpu.minor)[2]


def _firmware_mode(driver: Driver, gpu: Gpu) -> str:
    return _switch(bool(board.firmware_version(driver, gpu.minor)))


def _margin(driver: Driver, gpu: Gpu) -> object:
    """From Hopper on, a GPU says how far it is from its limit."""
    return (
        board.temperature_limit(driver, gpu.minor, 3) - board.CELSIUS if gpu.type.capability >= [9] else _unsupported()
    )


def _utilisation(driver: Driver, gpu: Gpu) -> object:
    return _unsupported() if gpu.mig else 100 * bool(driver.jobs(gpu.minor))


def _yes(value: object) -> str:
    return "Yes" if value else "No"


def _slowed(bit: int) -> Reader:
    return lambda d, g: "Active" if health.slowdowns(d, g.minor) & bit else "Not Active"


def _clock_reasons(prefix: str) -> dict[str, Reader]:
    return {
        f"{prefix}.supported": _always(f"0x{0x1FF:016X}"),
        f"{prefix}.active": lambda d, g: f"0x{health.slowdowns(d, g.minor):016X}",
        **{f"{prefix}.{cause}": _slowed(bit) for cause, bit in _REASON_BITS.items()},
    }


READERS: dict[str, Reader] = {
    **{name: _always(value) for name, value in _FIXED.items()},
    "timestamp": lambda d, g: time.strftime("%Y/%m/%d %H:%M:%S.000"),
    "driver_version": lambda d, g: d.version,
    "count": lambda d, g: len(d.gpus()),
    "index": lambda d, g: d.index(g.minor),
    "name": lambda d, g: g.type.name,
    "serial": lambda d, g: g.board_serial,
    "uuid": lambda d, g: g.uuid,
    "inforom.checksum_validation": lambda d, g: "invalid" if g.inforom_corrupt else "valid",
    "inforom.ecc": lambda d, g: "7.16" if g.type.has_ecc else _unsupported(),
    "display_mode": lambda d, g: _deprecated() if d.branch >= 580 else "Enabled",
    "gsp.mode.current": _firmware_mode,
    "gsp.mode.default": _firmware_mode,
    "c2c.mode": _from(9, "Disabled"),
    "platform.module_id": lambda d, g: g.minor + 1,
    "compute_cap": lambda d, g: ".".join(map(str, g.type.capability)),
    "pci.bus_id": lambda d, g: bus_id(g),
    "pci.baseClass": lambda d, g: hex(g.type.pci_class >> 16),
    "pci.subClass": lambda d, g: hex(g.type.pci_class >> 8 & 0xFF),
    "pci.bus": lambda d, g: f"0x{g.address[5:7].upper()}",
    "pci.device": lambda d, g: f"0x{g.address[8:10].upper()}",
    "pci.device_id": lambda d, g: f"0x{g.type.device_id:04X}10DE",
    "pci.sub_device_id": lambda d, g: f"0x{g.type.subsystem_id:04X}10DE",
    "persistence_mode": lambda d, g: _switch(d.gpu(g.minor, "persistence").persistence),
    "compute_mode": lambda d, g: COMPUTE_MODES[d.gpu(g.minor, "compute-mode").compute_mode],
    "temperature.gpu.tlimit": _margin,
    "temperature.memory": lambda d, g: board.CELSIUS if g.type.family.temperature_limits[2] else "N/A",
    "utilization.gpu": _utilisation,
    "utilization.memory": _utilisation,
    **{
        f"utilization.{engine}": lambda d, g: _unsupported() if g.mig else 0
        for engine in ("encoder", "decoder", "jpeg", "ofa")
    },
    "memory.total": lambda d, g: d.memory_mib(g.minor)[0],
    "memory.reserved": lambda d, g: d.memory_mib(g.minor)[1],
    "memory.used": lambda d, g: d.memory_mib(g.minor)[2],
    "memory.free": lambda d, g: d.memory_mib(g.minor)[3],
    "ecc.mode.current": lambda d, g: _switch(d.ecc_mode(g.minor)[0]),
    "ecc.mode.pending": lambda d, g: _switch(d.ecc_mode(g.minor)[1]),
    "mig.mode.current": lambda d, g: _switch(d.mig_mode(g.minor)[0]),
    "mig.mode.pending": lambda d, g: _switch(d.mig_mode(g.minor)[1]),
    "power.management": lambda d, g: _deprecated() if d.branch >= 590 else "Enabled",
    **dict.fromkeys(("power.draw", "power.draw.average", "power.draw.instant"), _draw),
    "power.limit": lambda d, g: _watts(d, g, 0),
    "enforced.power.limit": lambda d, g: _watts(d, g, 0),
    "power.min_limit": lambda d, g: _watts(d, g, 1),
    "power.default_limit": lambda d, g: _watts(d, g, 2),
    "power.max_limit": lambda d, g: _watts(d, g, 3),
    "clocks.current.memory": lambda d, g: d.current_clocks(g.minor)[0],
    "clocks.current.graphics": lambda d, g: d.current_clocks(g.minor)[1],
    "clocks.current.sm": lambda d, g: d.current_clocks(g.minor)[1],
    "clocks.current.video": lambda d, g: d.current_clocks(g.minor)[2],
    "clocks.max.memory": lambda d, g: d.max_clocks(g.minor)[0],
    "clocks.max.graphics": lambda d, g: d.max_clocks(g.minor)[1],
    "clocks.max.sm": lambda d, g: d.max_clocks(g.minor)[1],
    "clocks.applications.memory": lambda d, g: d.applications_clocks(g.minor)[0],
    "clocks.applications.graphics": lambda d, g: d.applications_clocks(g.minor)[1],
    "clocks.default_applications.memory": lambda d, g: d.applications_clocks(g.minor, default=True)[0],
    "clocks.default_applications.graphics": lambda d, g: d.applications_clocks(g.minor, default=True)[1],
    "fabric.state": lambda d, g: _named(d.fabric_state(g.minor), "Not Started", "In Progress", "Completed"),
    "fabric.status": _joined("Success"),
    "fabric.cliqueId": _joined("0"),
    "fabric.clusterUuid": _joined("00000000-0000-0000-0000-000000000000"),
    "fabric.health.summary": lambda d, g: _named(
        health.fabric_health(d, g.minor)[1], "Healthy", "Unhealthy", "Limited Capacity"
    ),
    **{f"fabric.health.{name}": _fabric_field(name) for name in health.FABRIC_FIELDS},
    "gpu_recovery_action": lambda d, g: health.RECOVERY_ACTIONS[health.recovery_action(d, g.minor)][0],
    "ecc.errors.uncorrected.aggregate.sram.thresholdExceeded": lambda d, g: _yes(
        health.sram_threshold_exceeded(d, g.minor)
    ),
    "remapped_rows.correctable": lambda d, g: health.remapped_rows(d, g.minor)[0],
    "remapped_rows.uncorrectable": lambda d, g: health.remapped_rows(d, g.minor)[1],
    "remapped_rows.pending": lambda d, g: _yes(health.remapped_rows(d, g.minor)[2]),
    "remapped_rows.failure": lambda d, g: _yes(health.remapped_rows(d, g.minor)[3]),
    **{f"remapped_rows.{kind}_inactive": _inactive_rows for kind in ("correctable", "uncorrectable")},
    **{
        f"remapped_rows.histogram.{name}": _spare_rows(position)
        for position, name in enumerate(("max", "high", "partial", "low", "none"))
    },
    "retired_pages.single_bit_ecc.count": lambda d, g: health.retired_pages(d, g.minor)[0],
    "retired_pages.double_bit.count": lambda d, g: health.retired_pages(d, g.minor)[1],
    "retired_pages.pending": lambda d, g: _yes(health.retired_pages(d, g.minor)[2]),
    **{f"pcie.link.gen.{name}": _generation for name in ("current", "gpucurrent", "max", "gpumax")},
    "pcie.link.gen.hostmax": lambda d, g: _unsupported() if d.state.virtual else _generation(d, g),
    "pcie.link.width.current": lambda d, g: health.pcie_link(d, g.minor)[0],
    "pcie.link.width.max": lambda d, g: health.pcie_link(d, g.minor)[1],
    **{
        f"ecc.errors.{kind}.{span}.{name}": _errors(kind, span, memories)
        for kind in ("corrected", "uncorrected")
        for span in ("volatile", "aggregate")
        for name, memories in _MEMORIES.items()
    },
    **{f"ecc.errors.uncorrected.{name}": _sram_errors for name in _SRAM_COUNTERS.split()},
    **_clock_reasons("clocks_event_reasons"),
    **_clock_reasons("clocks_throttle_reasons"),
}
# The first that fits counts.
UNITS = {
    "power.management": "",
    **dict.fromkeys(("power.", "enforced.power.", "module."), "W"),
    **dict.fromkeys(("memory.", "protected_memory."), "MiB"),
    "clocks.": "MHz",
    "clocks_event_reasons_counters.": "us",
    "utilization.": "%",
}


def unit_of(field: str) -> str:
    return next((unit for prefix, unit in UNITS.items() if field.startswith(prefix)), "")


def read(driver: Driver, gpu: Gpu, field: str, *, units: bool = True, failure: str = "{}") -> str:
    """The field's value, or why there is none, put into `failure`. A field with no reader is not available."""
    try:
        value = READERS.get(field, _unsupported)(driver, gpu)
    except DeviceError as error:
        return failure.format("N/A" if error.code == errors.NOT_SUPPORTED else error)
    return f"{value} {unit_of(field) if units else ''}".rstrip()
