"""The life cycle of a node: why it is out of service, who may act on it meanwhile, and what ends each reason."""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass

from ..._host.model.values import moment
from ..._host.model.verb import Verb


class Kind(str, enum.Enum):
    CHANGE = "change"
    MAINTENANCE = "maintenance"
    SICKNESS = "sickness"
    REJECTION = "rejection"
    HOLD = "hold"
    OPERATORS_DRAIN = "drain"
    # Only the scheduler knows of it, and no stored file does.
    OTHERS_DRAIN = "somebody else's drain"


Kinds = frozenset[Kind]
# What a run claims while it has the host. The same record holds either, so a node never has both.
WORK = frozenset({Kind.CHANGE, Kind.MAINTENANCE})


class Ruling(enum.IntEnum):
    """For several claims, the highest counts."""

    # The claim stays, and keeps the node out.
    GOES_AHEAD = 0
    # The claim ends if the verb succeeds.
    TAKES_OVER = 1
    WAITS = 2
    REFUSED = 3


_GO, _TAKE, _WAIT, _NO = Ruling
# The columns are in the order of `Kind`: change, maintenance, sickness, rejection, hold, and the two drains.
_ROWS = {
    Verb.SETUP: (_TAKE, _NO, _WAIT, _GO, _WAIT, _GO, _GO),
    Verb.ROLLBACK: (_TAKE, _TAKE, _TAKE, _GO, _WAIT, _GO, _GO),
    Verb.MAINTAIN: (_NO, _TAKE, _WAIT, _GO, _WAIT, _GO, _GO),
    Verb.REPAIR: (_GO, _GO, _TAKE, _GO, _WAIT, _GO, _GO),
    Verb.ALONE: (_GO, _NO, _GO, _GO, _NO, _GO, _GO),
    Verb.RESUME: (_GO, _GO, _GO, _GO, _GO, _TAKE, _GO),
    Verb.ACCEPT: (_GO, _NO, _GO, _TAKE, _GO, _GO, _GO),
    Verb.BENCHMARK: (_GO, _NO, _GO, _GO, _GO, _GO, _GO),
}
TABLE = {verb: dict(zip(Kind, row)) for verb, row in _ROWS.items()}
TABLE[Verb.IMAGE] = TABLE[Verb.SETUP]
_WAY_BACK = {
    Kind.CHANGE: "Finish it with gpu_setup, or undo it with gpu_rollback.",
    Kind.MAINTENANCE: "Finish it with gpu_maintain, or give it up with gpu_rollback.",
    Kind.SICKNESS: "It is left as it is, until gpu_repair or gpu_hold: false releases it.",
    Kind.REJECTION: "It stays out until gpu_accept passes, or gpu_accept_waive: true waives that.",
    Kind.HOLD: "It is left as it is, until gpu_hold: false releases it.",
    Kind.OPERATORS_DRAIN: "The host stays drained, until the gpu_drain role resumes it. "
    "Run that after a resume by hand too.",
    Kind.OTHERS_DRAIN: "Whoever drained it must resume it.",
}


@dataclass(frozen=True)
class Claim:
    kind: Kind
    owner: str
    reason: str
    since: float | None = None

    @property
    def sentence(self) -> str:
        reason = self.reason.rstrip(".")
        if self.kind in (Kind.SICKNESS, Kind.REJECTION, Kind.HOLD) and self.since:
            return f"Held since {moment(self.since)}: {reason}."
        return f"{reason[:1].upper()}{reason[1:]}."


@dataclass(frozen=True)
class Word:
    """What the operator has said of the claims that only an operator ends."""

    releases: bool = False
    waives: bool = False


NO_WORD = Word()


def kinds_among(claims: Iterable[Claim]) -> Kinds:
    return frozenset(claim.kind for claim in claims)


def explain(claims: Iterable[Claim]) -> str:
    """Each reason, and then what ends them. Releasing a hold ends a sickness too, so that is said only once."""
    claims = tuple(claims)
    kinds = [each.kind for each in claims if each.kind is not Kind.SICKNESS or Kind.HOLD not in kinds_among(claims)]
    return " ".join(dict.fromkeys([*(each.sentence for each in claims), *(_WAY_BACK[kind] for kind in kinds)]))


def rule_on(verb: Verb, kind: Kind, among: Kinds, word: Word = NO_WORD) -> Ruling:
    """The table's ruling, with the cases in which a verb need not wait."""
    ruling = TABLE[verb][kind]
    if ruling is Ruling.WAITS and word.releases:
        return Ruling.TAKES_OVER
    # The work that is left may be the cure, and nothing else could finish it.
    finishes_work = any(TABLE[verb][each] is Ruling.TAKES_OVER for each in among & WORK)
    if kind is Kind.SICKNESS and finishes_work:
        return Ruling.TAKES_OVER
    if kind is Kind.REJECTION and word.waives and verb.changes_hosts:
        return Ruling.TAKES_OVER
    return ruling


def rule(verb: Verb, claims: Kinds, word: Word = NO_WORD) -> Ruling:
    """A verb that must wait for a hold is not refused as well, since nothing is wrong with asking for it."""
    rulings = {kind: rule_on(verb, kind, claims, word) for kind in claims}
    if rulings.get(Kind.HOLD) is Ruling.WAITS:
        return Ruling.WAITS
    return max(rulings.values(), default=Ruling.GOES_AHEAD)


def after_verdict(verb: Verb, claims: Kinds, word: Word = NO_WORD, *, is_fit: bool) -> Kinds:
    """The claims that are left once a verb has done all of its own work, and the host has been judged."""
    taken = {kind for kind in claims if rule_on(verb, kind, claims, word) is Ruling.TAKES_OVER}
    if verb is Verb.ACCEPT and not is_fit:
        return claims | {Kind.REJECTION} if Kind.HOLD in claims else claims
    if not is_fit:
        # What a rollback has undone, or the operator's own work, is over. The host is then only sick.
        over = taken & (WORK if verb is Verb.ROLLBACK else {Kind.OPERATORS_DRAIN})
        return claims - over | {Kind.SICKNESS}
    if Kind.REJECTION in claims - taken:
        taken.discard(Kind.HOLD)
    return claims - taken


def is_unattended(claims: Kinds, word: Word = NO_WORD) -> bool:
    """The host is known to be unfit, and no operator has it in hand. That fails a run."""
    return bool(claims & {Kind.SICKNESS, Kind.REJECTION}) and (word.releases or Kind.HOLD not in claims)
