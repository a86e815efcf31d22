"""Which earlier figure a series is compared with."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Sequence

from ..model.series import Device, Series


def baseline_key(series: Series, running: Sequence[Device]) -> str:
    """The slot and the shape, and no UUID: a rebuilt MIG device or a replaced GPU has to be as fast as the old one."""
    device = series.device
    key = f"{device.gpu.pci_address} {device.shape} {series.metric.name}"
    if not series.metric.shared:
        return key
    on_this_gpu = sum(other.gpu.pci_address == device.gpu.pci_address for other in running)
    return f"{key} beside {on_this_gpu - 1}/{len({other.gpu.pci_address for other in running}) - 1}"


def as_baselines(measured: Sequence[Series], running: Sequence[Device]) -> dict[str, float]:
    """Like MIG devices of one GPU share a figure."""
    medians = defaultdict(list)
    for series in measured:
        medians[baseline_key(series, running)].append(series.median)
    return {key: statistics.median(figures) for key, figures in medians.items()}
