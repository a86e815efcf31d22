"""gpu_deadline, as YAML, `-e` and surveys give it."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone

from .errors import Refused
from .values import shown

# A larger number is more likely a date without its dashes, or a time since the epoch.
_LONGEST = 90 * 86_400
_TIME = (
    r"(\d{4})-?(\d\d)-?(\d\d)(?:T| +)(\d\d?):?(\d\d)(?::?(\d\d)(?:[.,]\d*)?)? *"
    r"(?:(?P<utc>Z|UTC)|(?P<sign>[-+])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?)?"
)


@dataclass(frozen=True)
class Deadline:
    seconds: int
    # They count from the start of the run, and otherwise from the epoch.
    is_relative: bool

    def in_run_from(self, began: float) -> float:
        return self.seconds + (began if self.is_relative else 0)


def parse_deadline(value: object, name: str) -> Deadline:
    """A time without a zone is this machine's local time, as ISO 8601 has it."""
    text = str(value).strip()
    if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) and float(text) <= _LONGEST:
        return Deadline(int(float(text)), is_relative=True)
    if found := re.fullmatch(_TIME, text, re.I | re.A):
        with contextlib.suppress(ValueError, OverflowError, OSError):
            return Deadline(int(_time_of(found).timestamp()), is_relative=False)
    raise Refused(
        f"{name} is {shown(text)}. Use a date with its time and zone, such as 2027-03-01T06:00:00+01:00, or the "
        f"seconds from the start of the run, up to {_LONGEST}."
    )


def _time_of(found: re.Match[str]) -> datetime:
    year, month, day, hour, minute, second = (int(part or 0) for part in found.groups()[:6])
    offset = timedelta(hours=int(found["hours"] or 0), minutes=int(found["minutes"] or 0))
    zone = timezone(-offset if found["sign"] == "-" else offset) if found["utc"] or found["sign"] else None
    return datetime(year, month, day, hour, minute, second, tzinfo=zone)
