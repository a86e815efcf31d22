"""What a check on a Slurm node does about its verdict. The life cycle's own rules say which claims that leaves."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from .._drain.model.slurm import Shown
from .._engine.model.claims import WORK, Kind, Kinds, after_verdict
from .._host.model.values import hosts_in
from .._host.model.verb import Verb

DEFAULT_BUDGET = "25%"
# An administrator who resumes the node does not overrule these.
_OUTLIVE_A_RESUME = frozenset({Kind.HOLD, Kind.REJECTION})
# The work that is done under these may break the GPUs for a while.
_JUDGED_AT_THEIR_END = WORK | {Kind.OPERATORS_DRAIN}


@dataclass(frozen=True)
class Decision:
    claims: Kinds
    # The node is to have a drain of ours.
    keeps_out: bool
    # That would be one more node out of service, and nobody has asked for it.
    needs_budget: bool
    # Why a failed check makes no claim.
    excuse: str = ""


def decide(claims: Kinds, *, is_fit: bool, is_drained: bool, has_record: bool, is_booting: bool) -> Decision:
    """`is_drained` is Slurm's word, and `has_record` says that we drained the node at some time."""
    excuse = ""
    if not is_fit and claims & _JUDGED_AT_THEIR_END and is_drained and has_record:
        excuse = "The node is drained for a change, whose own health check decides."
    elif not is_fit and is_booting:
        excuse = "The host is still booting, so the next check decides."
    # A check never returns a node, so it ends a sickness only where an administrator has done that.
    if not (excuse or (is_fit and is_drained)):
        claims = after_verdict(Verb.REPAIR, claims, is_fit=is_fit)
    is_held = bool(claims & {*_OUTLIVE_A_RESUME, Kind.SICKNESS})
    keeps_out = is_held or bool(claims and is_drained and has_record)
    return Decision(claims, keeps_out, keeps_out and not (is_drained or claims & _OUTLIVE_A_RESUME), excuse)


def why_over_budget(nodes: Sequence[Shown], share: object) -> str | None:
    """For one more node. It counts those that this collection has out, for whatever reason."""
    if not (isinstance(share, str) and re.fullmatch(r"[1-9][0-9]*%?", share)):
        share = DEFAULT_BUDGET
    nodes = [node for node in nodes if "FUTURE" not in node.states]
    with_gpus = [node for node in nodes if node.has_gpus] or nodes
    allowed = hosts_in(share, len(with_gpus))
    out = sum(node.our_reason is not None for node in nodes)
    if out < allowed:
        return None
    return f"gpu_batch_size ({share}) lets {allowed} of {len(with_gpus)} GPU nodes be out of service, and {out} are out"
