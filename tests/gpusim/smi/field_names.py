"""Which names `--query-gpu` accepts on which driver branch."""

from __future__ import annotations

from gpusim.smi.fields import READERS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Container

ALIASES = {
    "gpu_name": "name",
    "gpu_serial": "serial",
    "gpu_uuid": "uuid",
    "gpu_bus_id": "pci.bus_id",
    "inforom.image": "inforom.img",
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
_NEW_IN_580 = (
    "clocks_event_reasons_counters. display_attached dramEncryption. ecc.errors.uncorrected.aggregate.sram. "
    "ecc.errors.uncorrected.volatile.sram. fabric.cliqueId fabric.clusterUuid fabric.health. hostname "
    "inforom.checksum_validation module. platform. remapped_rows.histogram. "
    "vgpu_device_capability.homogeneous_placements vgpu_device_capability.mig_timeSlicing"
)
# Late releases of 580 have these, and 590 does not.
_LATE_IN_580 = "fabric.health.partition_assigned remapped_rows.correctable_ remapped_rows.uncorrectable_"
# Fields that only some branches have, by the start of their names.
BRANCHES: dict[str, Container[int]] = {
    **dict.fromkeys(_NEW_IN_580.split(), range(580, 1000)),
    **dict.fromkeys(_LATE_IN_580.split(), frozenset((580, *range(595, 1000)))),
    "power_smoothing.": (580, 590, *range(610, 1000)),
    "compute_cap": range(471, 1000),
    "c2c.": range(550, 1000),
    "pci.baseClass": range(550, 1000),
    "pci.subClass": range(550, 1000),
    "remapped_rows.": range(570, 1000),
    "gpu_recovery_action": range(570, 1000),
    "reset_status.": range(535, 580),
    "clocks_event_reasons.": range(535, 1000),
}
_OLD_MEMORIES = "register_file l1_cache l2_cache texture_memory cbu"
_SMOOTHING_PROFILE = (
    "secondary_power_floor primary_floor_act_window_multiplier primary_floor_tar_window_multiplier "
    "primary_floor_act_offset"
)
# Real fields that read as not available, as on an H100: a prefix, then its endings.
UNMODELLED = {
    "": "fan.speed hostname",
    "dramEncryption.mode.": "current pending",
    "driver_model.": "current pending",
    "ecc.errors.corrected.aggregate.": _OLD_MEMORIES,
    "ecc.errors.corrected.volatile.": _OLD_MEMORIES,
    "ecc.errors.uncorrected.aggregate.": _OLD_MEMORIES,
    "ecc.errors.uncorrected.volatile.": _OLD_MEMORIES,
    "gom.": "current pending",
    "gpu_operation_mode.": "current pending",
    "inforom.": "pwr power",
    "module.": "enforced.power.limit",
    "module.power.": "draw.average draw.instant limit default_limit min_limit max_limit",
    "power_smoothing.": (
        "delayed_power_smoothing_supported primary_power_floor secondary_power_floor window_multiplier "
        "min_primary_floor_activation_offset min_primary_floor_activation_point"
    ),
    "power_smoothing.admin_override.": _SMOOTHING_PROFILE,
    "power_smoothing.curr_profile.": _SMOOTHING_PROFILE,
    "retired_pages.": "sbe dbe",
    "vgpu_device_capability.": (
        "fractional_multiVgpu heterogeneous_timeSlice_profile heterogeneous_timeSlice_sizes homogeneous_placements "
        "mig_timeSlicing mig_timeSlicing_mode"
    ),
    "vgpu_driver_capability.": "heterogenous_multivGPU",
}


def canonical_name(name: str, branch: int) -> str | None:
    field = ALIASES.get(name, name)
    if any(field.startswith(prefix) and branch not in branches for prefix, branches in BRANCHES.items()):
        return None
    unmodelled = any(field == prefix + ending for prefix, endings in UNMODELLED.items() for ending in endings.split())
    return field if field in READERS or unmodelled else None
