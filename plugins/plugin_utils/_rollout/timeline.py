"""When a host waited, drained, was out and came back, as the stages of its turn show it. Pure."""

from __future__ import annotations

from ...module_utils._engine.protocol import Timeline
from .turn_state import TurnState


def note_stage(state: TurnState, began: float) -> None:
    """After a stage that began then."""
    timeline, draining, seen = state.timeline, state.draining, state.seen
    if "out" in timeline or state.soak:
        return
    if draining and draining.state == "drained" and draining.result.get("drained_by") and not draining.hold:
        timeline.setdefault("draining", began)
    interrupts = any(step["interrupts"] != "nothing" for step in seen.get("steps", ()))
    if seen.get("begun") is not None and (interrupts or seen.get("drained") or seen.get("held")):
        timeline["out"] = began


def note_end(timeline: Timeline, now: float, *, stays_out: bool) -> None:
    """Of the change, and again of its soak."""
    if "ended" not in timeline and not stays_out and timeline.keys() & {"draining", "out"}:
        timeline["back"] = now
    timeline["ended"] = now
