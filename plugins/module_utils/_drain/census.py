"""Asks a scheduler which of its nodes are out of service. It writes nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict

from .._host.model.errors import Refused
from .at_scheduler import scheduler_for
from .model.node import Notes
from .model.wanted import NODE_NAME, parse_drain


def take_census(options: Mapping[str, object], names: Sequence[str]) -> dict[str, object]:
    """`options` are the gpu_drain_* variables. A scheduler that cannot list its nodes is asked for those in `names`."""
    if (wanted := parse_drain(options)) is None:
        raise Refused("gpu_drain_method is not set.")
    scheduler = scheduler_for(wanted, recorded=True, notes=Notes())
    return {"nodes": [asdict(each) for each in scheduler.census([name for name in names if NODE_NAME.fullmatch(name)])]}
