"""A series as a module returns it, with what a comparison across hosts needs."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any

from ..._host.model.host import Host
from ..model.series import Series
from .judge import likeness


def describe_series(series: Series, host: Host, workload: str, locked_clocks: Mapping[str, object]) -> dict[str, Any]:
    metric, platform = series.metric, host.platform
    # A shared path and a command also depend on the machine around the GPU.
    around = (platform.name, platform.instance_type, len(host.gpus), series.peak)
    kind = (workload, likeness(series, locked_clocks), around if metric.shared or metric.name == "command" else None)
    return {
        "device": series.device.uuid,
        "label": series.device.label,
        "metric": metric.name,
        "unit": metric.unit,
        "higher_is_better": metric.higher_is_better,
        "samples": list(series.samples),
        "median": series.median,
        "floor": series.floor,
        "kind": hashlib.sha256(repr(kind).encode()).hexdigest()[:12],
    }
