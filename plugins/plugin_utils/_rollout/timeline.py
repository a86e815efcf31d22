"""When a host waited, drained, was out and came back, as the stages of its turn show it. Pure."""

from __future__ import annotations

from .turn_state import TurnState


def note_stage(state: TurnState, began: float) -> None:
    """After a stage that began then."""
    timeline, draining, seen = state.timeline, state.draining, state.seen
    if draining and draining.state == "resumed":
        state.has_others_drain = draining.result.get("drained_by") == "others"
    if "out" in timeline or state.soak:
        return
    if draining and draining.result.get("progress", {}).get("was_theirs"):
        timeline["was_out"] = state.has_others_drain = True
    if draining and draining.state == "drained" and draining.result.get("drained_by") and not draining.hold:
        timeline.setdefault("draining", began)
    interrupts = any(step["interrupts"] != "nothing" for step in seen.get("steps", ()))
    if seen.get("begun") is not None and (interrupts or seen.get("drained") or seen.get("held")):
        timeline["out"] = began


def note_end(state: TurnState, now: float, *, stays_out: bool) -> None:
    """Of the change, and again of its soak."""
    timeline = state.timeline
    if not ("ended" in timeline or stays_out or state.has_others_drain) and timeline.keys() & {"draining", "out"}:
        timeline["back"] = now
    timeline["ended"] = now
