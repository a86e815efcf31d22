"""A host that is out of service on purpose."""

from __future__ import annotations

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..._host.model.errors import Refused
from ..._host.model.values import moment, shown, switch
from .node import HOLD_PREFIX

LONGEST_REASON = 200


@dataclass(frozen=True)
class Hold:
    reason: str
    # gpu_repair ends a hold for health. Only `gpu_hold: false` ends an operator's.
    by: Literal["operator", "health"]
    since: float
    # Of a hold for health: what tells whether its fault is one that the host has had before.
    faults: Sequence[Mapping[str, str | None]] = ()
    # What a vendor asks for: the GPUs, their findings, and where the evidence is.
    case: Mapping[str, Any] | None = None

    @property
    def label(self) -> str:
        """As the scheduler shows it."""
        return f"{HOLD_PREFIX}{self.reason}"

    @property
    def sentence(self) -> str:
        return f"Held since {moment(self.since)}: {self.reason.rstrip('.')}."

    def __str__(self) -> str:
        ender = "gpu_repair or gpu_hold: false" if self.by == "health" else "gpu_hold: false"
        return f"{self.sentence} It is left as it is, until {ender} releases it."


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
