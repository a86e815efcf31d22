"""Holds a host to the steps that somebody has approved. It may have changed while it waited."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from ..._host.model.plan import HarmlessStep, Step

# None asks for no approval.
Approved = Sequence[Mapping[str, str]]


class VerifyingStep(HarmlessStep):
    """It comes from the host's own open record, which a turn may have opened itself. So it needs no approval."""


def covers(approved: Approved | None, steps: Iterable[Step]) -> bool:
    return approved is None or all(step.describe() in approved or isinstance(step, VerifyingStep) for step in steps)


def covers_the_rest(approved: Approved | None, steps: Iterable[Step]) -> bool:
    """Once a change has disturbed the host, its steps are planned on the device again, and may read differently.

    What interrupts the whole host wipes every GPU, so that any part of the request may have to be made again.
    """
    if approved is None or any(step["interrupts"] == "host" for step in approved):
        return True
    parts = {(step["resource"], step["target"]) for step in approved}
    return all((step.resource, step.target) in parts for step in steps if step.disturbs)
