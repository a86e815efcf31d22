"""A host's claims, as its stored files show them. `_engine/model/claims.py` has their rules."""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._drain.system.record import load_record
from ..._host.machine import Machine
from ..._host.model.errors import Damaged
from ..._host.model.host import Host
from ..._host.model.verb import Verb
from ..._variables import Declared, value_of
from ..model.claims import Claim, Kind, Kinds, Word, after_verdict, is_unattended, kinds_among
from ..model.hold import Holds
from ..protocol import Outcome
from ..records import load_change
from .hold_file import load_holds, save_holds

if TYPE_CHECKING:
    from ..._health.model.finding import Finding

_OPERATORS_DRAIN = Claim(Kind.OPERATORS_DRAIN, "operator", "the gpu_drain role has drained it")


def read_claims(machine: Machine, *, but_of: str | None = None, holds: Holds | None = None) -> tuple[Claim, ...]:
    """Without the change or maintenance of the run `but_of`. `holds` take the place of the stored ones."""
    drain = load_record(machine)
    try:
        change = load_change(machine)
        is_others = change and (but_of is None or change.run != but_of)
        work = change.claim_on_node(is_drained=drain is not None) if change and is_others else None
    except Damaged as error:  # It may be that of a change which has failed. A hold can be placed all the same.
        work = Claim(Kind.CHANGE, "unknown", str(error))
    held = (hold.claim for hold in (load_holds(machine) if holds is None else holds))
    return (*held, *([work] if work else ()), *([_OPERATORS_DRAIN] if drain and drain.is_operators else ()))


def word_of(declared: Declared) -> Word:
    return Word(releases=value_of(declared, "hold") is False, waives=value_of(declared, "accept_waive"))


def note_claims(outcome: Outcome, claims: Sequence[Claim], word: Word) -> None:
    """Gives a plan or an outcome its keys about them."""
    outcome["claims"] = [
        {"kind": each.kind.value, "owner": each.owner, "reason": each.reason, "since": each.since} for each in claims
    ]
    outcome["sick"] = is_unattended(kinds_among(claims), word)


def settle_holds(machine: Machine, verb: Verb, word: Word, host: Host, failed: Sequence[Finding]) -> Kinds:
    """Stores what a verdict on the host does to its holds, and returns the claims that it leaves.

    The caller holds the lock, and ends a change or a drain of its own if that is not among them.
    """
    from ..model.sickness import hold_for  # A run with nothing to change judges no host.

    holds = load_holds(machine)
    left = after_verdict(verb, kinds_among(read_claims(machine)), word, is_fit=not failed)
    settled = holds.only(left)
    if Kind.SICKNESS in left and not settled.sickness:
        settled = settled.adding(hold_for(host, failed, time.time()))
    if settled != holds:
        save_holds(machine, settled)
    return left
