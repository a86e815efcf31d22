"""Takes samples from a command's output."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..._host.model.errors import GpufleetError
from ..._host.model.values import shown

MOST_SAMPLES = 10_000
_NUMBER = r"(?:(?:\d{1,3}(?:,\d{3}(?!\d))+|\d+)(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d{1,2})?"
# Not the first part of a number with a decimal comma.
_FOLLOWING = re.compile(rf"""[\s:="']*({_NUMBER})(?!,?\d|\.\d)""", re.ASCII)
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


def find_samples(lines: Iterable[str], metric: re.Pattern[str]) -> tuple[float, ...]:
    samples: list[float] = []
    for line in lines:
        for text in _texts(_COLOUR.sub("", line.rstrip("\n")), metric):
            if len(text) > 40 or not re.fullmatch(_NUMBER, text, re.ASCII):
                raise GpufleetError(f"The metric's group caught {shown(text)}, which is not a number of 0 or more.")
            if len(samples) == MOST_SAMPLES:
                raise GpufleetError(f"The metric matched more than {MOST_SAMPLES} times, which is the limit.")
            samples.append(float(text.replace(",", "")))
    return tuple(samples)


def _texts(line: str, metric: re.Pattern[str]) -> Iterator[str]:
    """The group or, where there is none, the match if that is a number, and else the number that follows it."""
    for match in metric.finditer(line):
        if metric.groups:
            yield (match[1] or "").strip()
        elif re.fullmatch(_NUMBER, match[0], re.ASCII):
            yield match[0]
        elif following := _FOLLOWING.match(line, match.end()):
            yield following[1]
