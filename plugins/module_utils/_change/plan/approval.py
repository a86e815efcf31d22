"""Holds a host to the steps that somebody has approved. It may have changed while it waited."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ..._host.model.errors import Refused
from ..._host.model.plan import Plan


def require_approved(plan: Plan, approved: Sequence[Mapping[str, str]] | None) -> None:
    """None asks for no approval. The step that verifies comes from the turn's own open record."""
    steps = (step.describe() for step in plan.steps if step.resource != "verify")
    if approved is not None and not all(step in approved for step in steps):
        raise Refused("The plan of this host changed while it waited. Make a new plan, and approve that.")
