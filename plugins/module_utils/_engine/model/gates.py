"""The two questions that everything asks: may the host be acted on now, and may the node go back into service?"""

from __future__ import annotations

import enum
from dataclasses import dataclass

from ..._host.model.verb import Verb
from .claims import NO_WORD, Kind, Kinds, Ruling, Word, rule


class Obstacle(enum.Enum):
    """In the order in which they are looked for."""

    WAITS_FOR_CLAIM = enum.auto()
    REFUSED_BY_CLAIM = enum.auto()
    OTHER_RUN = enum.auto()
    NOT_APPROVED = enum.auto()
    NO_DRAIN_METHOD = enum.auto()
    NOT_SEEN_DRAINED = enum.auto()
    NO_CONTROLLER = enum.auto()
    BUSY = enum.auto()


class DrainSetting(enum.Enum):
    """What gpu_drain_method says."""

    UNSET = enum.auto()
    # The operator knowingly leaves the node in service.
    NONE = enum.auto()
    DECLARED = enum.auto()


@dataclass(frozen=True)
class Situation:
    """All that the gate for an act goes by. What is seen counts only until something takes time."""

    verb: Verb
    claims: Kinds
    word: Word = NO_WORD
    # This turn has disturbed the host already.
    has_begun: bool = False
    # Another run may be at work outside the host's lock: in the operator's tasks, or resuming the node.
    has_other_run: bool = False
    is_approved: bool = True
    # The act would interrupt the node's work, or only wants it out of service where that can be had.
    interrupts: bool = False
    wants_drain: bool = False
    draining: DrainSetting = DrainSetting.UNSET
    has_scheduler: bool = False
    # The scheduler has just shown the node drained, and without a job.
    is_clear: bool = False
    # The run's controller has just been heard from.
    has_controller: bool = True
    # Work on the GPUs is in the act's way.
    is_busy: bool = False


def obstacle_to_act(now: Situation) -> Obstacle | None:
    needs_node = now.interrupts or now.wants_drain
    # What is left of a change that has begun may be finished under a new claim, unless it needs the node to itself.
    ruling = rule(now.verb, now.claims, now.word) if needs_node or not now.has_begun else Ruling.GOES_AHEAD
    is_undeclared = now.has_scheduler and now.draining is DrainSetting.UNSET
    conditions = {
        Obstacle.WAITS_FOR_CLAIM: ruling is Ruling.WAITS,
        Obstacle.REFUSED_BY_CLAIM: ruling is Ruling.REFUSED,
        Obstacle.OTHER_RUN: now.has_other_run,
        Obstacle.NOT_APPROVED: not now.is_approved,
        Obstacle.NO_DRAIN_METHOD: now.interrupts and is_undeclared and not now.is_clear,
        Obstacle.NOT_SEEN_DRAINED: needs_node and now.draining is DrainSetting.DECLARED and not now.is_clear,
        Obstacle.NO_CONTROLLER: now.interrupts and not now.has_controller,
        Obstacle.BUSY: now.is_busy,
    }
    return next((obstacle for obstacle, holds in conditions.items() if holds), None)


def may_return(claims: Kinds, *, is_fit: bool) -> bool:
    """The host's half of the gate for the return. `is_fit`: healthy and whole, or undisturbed since it was.

    Somebody else's drain does not keep ours on the node. The resume leaves theirs, and has the scheduler's half of the
    gate: that it has heard from the node in this boot, and has its real devices.
    """
    return is_fit and claims <= {Kind.OTHERS_DRAIN}
