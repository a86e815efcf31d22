"""The outcome of one check, of health or of speed."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass
from typing import Literal, NamedTuple

FindingStatus = Literal["pass", "warning", "failure"]
Remedy = Literal["none", "reset", "reboot", "power_cycle", "replace", "configure"]
HOST = "host"


class Advice(NamedTuple):
    """The last two fields of a finding."""

    text: str
    remedy: Remedy = "none"


@dataclass(frozen=True)
class Finding:
    check: str
    # "host", or a device's label.
    target: str
    # Only what makes the host unfit for work is a failure.
    status: FindingStatus
    # A sentence that names its target, so that it can stand alone.
    message: str
    # What to do next. Empty for a pass.
    advice: str = ""
    # The least that can cure it, for a program to act on. "none" also stands for work that only a person can do.
    remedy: Remedy = "none"

    def describe(self) -> dict[str, str]:
        return asdict(self)


def failures(findings: Iterable[Finding], ignored: Collection[str] = ()) -> tuple[Finding, ...]:
    return tuple(finding for finding in findings if finding.status == "failure" and finding.check not in ignored)


def explained(findings: Iterable[Finding]) -> str:
    """Each piece of advice once, after the messages that it is for."""
    messages: dict[str, list[str]] = {}
    for finding in findings:
        messages.setdefault(finding.advice, []).append(finding.message)
    sentences = [sentence for advice, those in messages.items() for sentence in (*those, advice)]
    return " ".join(filter(None, dict.fromkeys(sentences)))
