"""Which names `--query-gpu` accepts on which driver branch."""

from __future__ import annotations

from gpusim.smi.fields import READERS

ALIASES = {
    "gpu_name": "name",
    "gpu_serial": "serial",
    "gpu_uuid": "uuid",
    "gpu_bus_id": "pci.bus_id",
    "clocks.gr": "clocks.current.graphics",
    "clocks.sm": "clocks.current.sm",
    "clocks.mem": "clocks.current.memory",
    "clocks.video": "clocks.current.video",
    **{
        f"clocks.{kind}.{short}": f"clocks.{kind}.{long}"
        for kind in ("applications", "default_applications", "max")
        for short, long in (("gr", "graphics"), ("mem", "memory"))
    },
}
# Fields that only some branches have, by the start of their names.
BRANCHES = {
    "compute_cap": range(471, 1000),
    "fabric.health.": range(580, 1000),
    "ecc.errors.uncorrected.aggregate.sram.": range(580, 1000),
    "c2c.": range(550, 1000),
    "pci.baseClass": range(550, 1000),
    "pci.subClass": range(550, 1000),
    "remapped_rows.": range(570, 1000),
    "gpu_recovery_action": range(570, 1000),
    "reset_status.": range(535, 590),
    "clocks_event_reasons.": range(535, 1000),
}
_REASONS = "supported active gpu_idle applications_clocks_setting sw_power_cap sync_boost"
_MEMORIES = "device_memory dram register_file l1_cache l2_cache texture_memory cbu sram total"
# Real fields that the simulator does not model, and that read as not available: a prefix, then its endings.
UNMODELLED = {
    "": "addressing_mode display_active display_mode fan.speed c2c.mode clocks.current.video",
    "accounting.": "mode buffer_size",
    "clocks_event_reasons.": _REASONS,
    "clocks_throttle_reasons.": _REASONS,
    "driver_model.": "current pending",
    "ecc.errors.corrected.aggregate.": _MEMORIES,
    "ecc.errors.corrected.volatile.": _MEMORIES,
    "ecc.errors.uncorrected.aggregate.": _MEMORIES,
    "ecc.errors.uncorrected.volatile.": _MEMORIES,
    "encoder.stats.": "sessionCount averageFps averageLatency",
    "gom.": "current pending",
    "gpu_operation_mode.": "current pending",
    "gsp.mode.": "current default",
    "inforom.": "img image oem ecc pwr power",
    "pci.": "baseClass subClass",
    "pcie.link.": "gen.current gen.gpucurrent gen.gpumax gen.hostmax",
    "power.": "management draw.average draw.instant",
    "protected_memory.": "total used free",
    "retired_pages.": "sbe dbe",
    "temperature.": "gpu.tlimit memory",
    "utilization.": "encoder decoder jpeg ofa",
    "vgpu_device_capability.": "fractional_multiVgpu heterogeneous_timeSlice_profile heterogeneous_timeSlice_sizes",
    "vgpu_driver_capability.": "heterogenous_multivGPU",
}


def canonical_name(name: str, branch: int) -> str | None:
    field = ALIASES.get(name, name)
    if any(field.startswith(prefix) and branch not in branches for prefix, branches in BRANCHES.items()):
        return None
    unmodelled = any(field == prefix + ending for prefix, endings in UNMODELLED.items() for ending in endings.split())
    return field if field in READERS or unmodelled else None
