"""The least that sound hardware reaches, from what the device says of itself. Each share is generous."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..model.series import HOST_TO_DEVICE, MEMORY_BANDWIDTH, Device, Series

# A copy reaches about nine tenths of the peak of HBM, and less of GDDR's with ECC on.
_MEMORY_SHARE = 0.55
_PCIE_SHARE = 1 / 3
# All GPUs copy at once, and up to this many may sit behind one link.
_BEHIND_ONE_LINK = 4
_LANE_GB_S = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}
# A guest sees only its GPU's own link. The one above it may be as slow as generation 3 at x16, or half of that.
_UNSEEN_LINK_GB_S = 16 * _LANE_GB_S[3]


def pcie_peak(generation: int | None, lanes: int, *, is_guest: bool = False) -> float | None:
    """What the way from the host can be counted on to carry."""
    peak = _LANE_GB_S.get(generation or 0, 0) * lanes
    return (min(peak, _UNSEEN_LINK_GB_S) if is_guest else peak) or None


def floor_of(series: Series, running: Sequence[Device], locked_clocks: Mapping[str, object]) -> float | None:
    """None where the device tells no peak, is a MIG device, or has been slowed on purpose."""
    gpu = series.device.gpu
    if series.device.mig or not series.peak:
        return None
    if series.metric == HOST_TO_DEVICE:
        return round(series.peak * _PCIE_SHARE / min(len(running), _BEHIND_ONE_LINK), 1)
    settings, limits = gpu.settings, gpu.limits
    memory_clock, graphics_clock = settings.application_clocks or (None, None)
    pairs = (
        (settings.power_limit, limits.power_default),
        (memory_clock, limits.memory_clock_max),
        (graphics_clock, limits.graphics_clock_default),
    )
    is_slowed = gpu.pci_address in locked_clocks or any(now and usual and now < usual for now, usual in pairs)
    return round(series.peak * _MEMORY_SHARE, 1) if series.metric == MEMORY_BANDWIDTH and not is_slowed else None
