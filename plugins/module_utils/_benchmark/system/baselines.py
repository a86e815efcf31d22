"""The host's baselines: for each workload, a median by slot, shape and metric."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from ..._host import store
from ..._host.machine import Machine
from ..._host.model.errors import Refused


def load_baselines(machine: Machine, workload: str) -> dict[str, float]:
    return {key: entry["median"] for key, entry in _load(machine).get(workload, {}).items()}


def save_baselines(machine: Machine, workload: str, medians: Mapping[str, float], driver: str | None) -> None:
    """Those of other devices and workloads stay."""
    workloads = _load(machine)
    entries = {key: {"median": median, "driver": driver} for key, median in medians.items()}
    workloads[workload] = {**workloads.get(workload, {}), **entries}
    store.save(machine, store.BASELINES, {"workloads": workloads})


def _load(machine: Machine) -> dict[str, Any]:
    workloads: dict[str, Any] = (store.load(machine, store.BASELINES) or {"workloads": {}})["workloads"]
    for name, entries in workloads.items():
        if not isinstance(entries, dict) or not all(map(_is_whole, entries.values())):
            raise Refused(f"{store.BASELINES} is damaged at {name}. Repair it, or move it away.")
    return workloads


def _is_whole(entry: object) -> bool:
    median = entry.get("median") if isinstance(entry, dict) else None
    return isinstance(median, (int, float)) and 0 < median < math.inf
