"""A host as its scheduler sees it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

# How a scheduler's own tools show our drain. A later run knows it by these texts, so they never change.
REASON = "gpufleet: GPU maintenance"
HOLD_PREFIX = "gpufleet hold: "
US, SOMEBODY = "gpufleet", "somebody else"


@dataclass(frozen=True)
class Node:
    name: str
    # "us" also where our drain lies on top of somebody else's.
    drained_by: Literal["us", "others"] | None
    # What the scheduler says about a drain that is not ours.
    reason: str = ""
    # What our own drain says, where the scheduler shows that.
    label: str = field(default="", compare=False)


@dataclass(frozen=True)
class Standing:
    """A node in a census."""

    name: str
    has_gpus: bool = True
    is_out: bool = False
    # A drain of this collection's may be all that keeps it out.
    may_be_ours: bool = False
    # Who has it out, why and since when, as far as the scheduler says.
    by: str = ""
    reason: str = ""
    since: float | None = None


@dataclass(frozen=True)
class Work:
    # These end by themselves.
    jobs: tuple[str, ...] = ()
    # Pods that their controllers would start elsewhere, as NAMESPACE/NAME.
    evictable: tuple[str, ...] = ()


@dataclass(frozen=True)
class Notes:
    """What the resume must know, and the scheduler may no longer show. The host's record has it before the drain."""

    # What lies under our drain in Slurm, as our reason words it.
    earlier: str = ""
    # The node is in Slurm's SuspendExcNodes because of us.
    is_kept_awake: bool = False
    has_dra_plugin: bool = False
    # The agent has taken in other devices than the drain began with, so a way back to those is a change too.
    saw_other_devices: bool = False

    @classmethod
    def of(cls, stored: Mapping[str, Any]) -> Notes:
        return cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})

    def stored(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value}
