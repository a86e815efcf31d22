"""The host's note of what is kept equal to its devices."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ...._host import store
from ...._host.machine import Machine
from ...._host.model.errors import Refused
from ..model.wanted import CDI, ENVIRONMENT, SLURM, parse_slurm


def needs_boot_refresh(machine: Machine) -> bool:
    return machine.exists(store.HANDOVER)


def load_tracked(machine: Machine) -> dict[str, Mapping[str, Any]]:
    content = store.load(machine, store.HANDOVER) or {}
    try:
        tracked = {name: dict(content[name]) for name in (ENVIRONMENT, CDI, SLURM) if name in content}
        if SLURM in tracked:
            tracked[SLURM].update(parse_slurm(tracked[SLURM]["gres_conf"] or "", tracked[SLURM]["types"] or {}))
    except (Refused, ValueError, TypeError, KeyError):
        raise Refused(f"{store.HANDOVER} is damaged. Repair it, or move it away.") from None
    return dict(tracked)


def track(machine: Machine, resource: str, settings: Mapping[str, object] | None) -> None:
    tracked = {name: each for name, each in {**load_tracked(machine), resource: settings}.items() if each is not None}
    if tracked:
        store.save(machine, store.HANDOVER, tracked)
    else:
        machine.remove(store.HANDOVER)
