"""Which hosts fail a run, and which one stays to report on all. Pure."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ...module_utils._host.model.status import Status
from .._report.outcomes import MET, Entries, Entry, concerns


def why_failing(outcome: Entry, fail_on: Collection[str], *, owes_reboot: bool) -> str | None:
    if outcome["status"] not in MET:
        return str(outcome["status"])
    present: Mapping[str, Any] = {
        "drift": outcome["status"] == Status.WOULD_CHANGE,
        "reboot_required": outcome["status"] == Status.REBOOT_REQUIRED or owes_reboot,
        "warning": concerns(outcome),
    }
    return next((f"{signal}, which gpu_fail_on names" for signal in fail_on if present[signal]), None)


def choose_reporter(candidates: Collection[str], outcomes: Entries, failing: Collection[str]) -> str:
    """A host that has failed still runs a block's `always`. One that is unreachable does not, so it comes last."""
    return min(candidates, key=lambda name: (outcomes[name]["status"] == Status.UNREACHABLE, name in failing))


def in_batches(hosts: Sequence[str], with_facts: Collection[str], *, one_by_one: bool) -> list[dict[str, list[str]]]:
    """The hosts that get their result and facts in one loop."""
    batches = [[name] for name in hosts] if one_by_one or len(hosts) < 2 else [list(hosts)]
    return [{"hosts": batch, "with_facts": [name for name in batch if name in with_facts]} for batch in batches]
