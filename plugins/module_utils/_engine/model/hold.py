"""The claims that keep a host out of service until somebody ends them: holds, a sickness and a rejection."""

from __future__ import annotations

import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..._drain.model.node import HOLD_PREFIX
from ..._host.model.errors import Refused
from ..._host.model.values import shown, switch
from .claims import Claim, Kind, explain

LONGEST_REASON = 200
# By the word that hold.json has, in the order in which it has them.
KINDS = {"operator": Kind.HOLD, "health": Kind.SICKNESS, "acceptance": Kind.REJECTION}


@dataclass(frozen=True)
class Hold:
    reason: str
    by: Literal["operator", "health", "acceptance"]
    since: float
    # Of a sickness: what tells whether its fault is one that the host has had before.
    faults: Sequence[Mapping[str, str | None]] = ()
    # What a vendor asks for: the GPUs, their findings, and where the evidence is.
    case: Mapping[str, Any] | None = None

    @property
    def claim(self) -> Claim:
        return Claim(KINDS[self.by], self.by, self.reason, self.since)


@dataclass(frozen=True)
class Holds:
    """An operator may place any number, each with its own reason. A host has at most one of each other kind."""

    each: tuple[Hold, ...] = ()

    def __iter__(self) -> Iterator[Hold]:
        return iter(self.each)

    def __len__(self) -> int:
        return len(self.each)

    def __str__(self) -> str:
        return explain(hold.claim for hold in self)

    @property
    def sickness(self) -> Hold | None:
        return next(iter(self.only({Kind.SICKNESS})), None)

    @property
    def case(self) -> Mapping[str, Any] | None:
        return next((hold.case for hold in reversed(self.each) if hold.case), None)

    @property
    def sentence(self) -> str:
        return " ".join(hold.claim.sentence for hold in self)

    @property
    def label(self) -> str:
        """As the scheduler shows it."""
        text = "; ".join(hold.reason for hold in self)
        if len(text) > LONGEST_REASON:
            text = f"{self.each[0].reason} (and {len(self) - 1} more)"
        return f"{HOLD_PREFIX}{text}"

    def only(self, kinds: Collection[Kind]) -> Holds:
        return Holds(tuple(hold for hold in self if hold.claim.kind in kinds))

    def adding(self, new: Hold) -> Holds:
        """An operator's hold with the same reason stays as it is. A newer account of a sickness replaces the older."""
        if new.by == "operator" and any((hold.by, hold.reason) == (new.by, new.reason) for hold in self):
            return self
        others = (hold for hold in self if hold.by != new.by or hold.by == "operator")
        return Holds(tuple(sorted((*others, new), key=lambda hold: list(KINDS).index(hold.by))))


def parse_hold(value: object, name: str) -> str | Literal[False]:
    """A reason, or False to release."""
    reason, advice = str(value).strip(), "Give the reason as one line of text, or false to release the host."
    try:
        is_on = switch(value, name)
    except Refused:
        is_on = None
    if is_on is False:
        return False
    if is_on or not isinstance(value, (str, int)):
        raise Refused(f"{name} is {shown(value)}. {advice}")
    if len(reason) > LONGEST_REASON:
        raise Refused(f"{name} has {len(reason)} characters, and the limit is {LONGEST_REASON}.")
    if {unicodedata.category(letter) for letter in reason} & {"Cc", "Cs", "Zl", "Zp"}:
        raise Refused(f"{name} is {shown(value)}, which has a line break or a control character. {advice}")
    if '"' in reason:
        raise Refused(f"{name} is {shown(value)}. Leave out the double quotes, which Slurm does not keep in a reason.")
    return " ".join(reason.split())
