"""Which stages of a drain share an execution."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from .wanted import ON_HOST, WantedDrain

# The stages that may follow without a word from the controller, by the state that the node is to have.
Onward = Mapping[str, Sequence[str]]
# These change nothing, so the rollout can still decide when the node is drained.
UP_TO_INSPECTION = ("recall", "inspect")
# An eviction is not among them. It may follow a long wait, and must not begin once the controller has gone.
UNATTENDED = (*UP_TO_INSPECTION, "record", "drain", "wait", "confirm", "resume", "forget")
# These follow only in an execution's first seconds. After that, the run may have been stopped or be past its deadline.
_TAKING_OUT, _FIRST_SECONDS = ("record", "drain", "wait"), 10


def on_same_machine(wanted: WantedDrain | None, stages: Sequence[str], *, as_on_host: bool) -> list[str]:
    """Those of the stages that run where one on the host, or else one at the scheduler, runs, and as the same user."""
    is_one_machine = wanted is not None and wanted.has_hosts_lock
    return [stage for stage in stages if is_one_machine or (stage in ON_HOST) == as_on_host]


def stage_to_follow(reply: Mapping[str, Any], allowed: Collection[str], seconds: float) -> str | None:
    """None after a failure, and before any wait, of which the operator and the rollout must hear.

    The execution has lasted for `seconds`.
    """
    progress = reply.get("progress")
    if reply.get("failed") or not progress or progress["waiting_for"] or progress["next"] not in allowed:
        return None
    if progress["next"] in _TAKING_OUT and seconds > _FIRST_SECONDS:
        return None
    return None if progress["next"] == "wait" and progress["jobs"] else str(progress["next"])
