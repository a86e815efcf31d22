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


def load_kept(machine: Machine) -> dict[str, Mapping[str, Any]]:
    content = store.load(machine, store.HANDOVER) or {}
    try:
        kept = {name: dict(content[name]) for name in (ENVIRONMENT, CDI, SLURM) if name in content}
        if SLURM in kept:
            kept[SLURM].update(parse_slurm(kept[SLURM]["gres_conf"] or "", kept[SLURM]["types"] or {}))
    except (Refused, ValueError, TypeError, KeyError):
        raise Refused(f"{store.HANDOVER} is damaged. Repair it, or move it away.") from None
    return dict(kept)


def keep(machine: Machine, resource: str, settings: Mapping[str, object] | None) -> None:
    kept = {name: each for name, each in {**load_kept(machine), resource: settings}.items() if each is not None}
    if kept:
        store.save(machine, store.HANDOVER, kept)
    else:
        machine.remove(store.HANDOVER)
