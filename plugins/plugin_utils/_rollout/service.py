"""Whether a node takes jobs, for the report. Pure."""

from __future__ import annotations

from ...module_utils._drain.model.node import US, Standing
from ...module_utils._engine.protocol import Outcome, Service


def service_of(outcome: Outcome, node: Standing | None, *, has_scheduler: bool) -> Service:
    """`node` is the scheduler's word, if that has been asked since the host's last turn."""
    claim = next(iter(outcome.get("claims") or ()), None)
    if node and not node.is_out:
        return {"takes_jobs": True, "out_by": "", "reason": "", "since": None}
    if node and not (claim and node.may_be_ours):
        return {"takes_jobs": False, "out_by": node.by, "reason": node.reason, "since": node.since}
    if claim is None:
        return {"takes_jobs": None, "out_by": "", "reason": "", "since": None}
    owner = US if claim["owner"].startswith("run ") else claim["owner"]
    # Without a drain, no claim is known to keep work off a host.
    takes_jobs = False if has_scheduler else None
    return {"takes_jobs": takes_jobs, "out_by": owner, "reason": claim["reason"], "since": claim["since"]}
