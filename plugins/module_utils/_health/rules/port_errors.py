"""Judges the ports' error counters by their rise. A total may be from a fault that was mended long ago."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ..._host.model.gpu import listed
from ..model.finding import Advice, Finding
from ..model.rdma import ERROR_LIMITS, Port

CABLE = Advice("Check its cable, its transceiver and its port on the switch.")


class ErrorCounts(TypedDict):
    # Seconds on the host's monotonic clock.
    time: float
    # By the port's label, and the counter's name.
    ports: dict[str, dict[str, int]]


def error_counts(ports: Sequence[Port], now: float) -> ErrorCounts:
    return {"time": now, "ports": {port.label: dict(port.errors) for port in ports}}


def rising_errors(first: ErrorCounts, last: ErrorCounts) -> list[Finding]:
    seconds, found = last["time"] - first["time"], []
    for label, counts in last["ports"].items():
        before = first["ports"].get(label, {})
        rises = [
            f"{name} by {counts[name] - before[name]}"
            for name, (most, period) in ERROR_LIMITS.items()
            # One error in a short look is no rate, so at least a whole period's are allowed.
            if name in counts and name in before and counts[name] - before[name] > most * max(1, seconds / period)
        ]
        if rises:
            message = f"The error counters of {label} rose within {max(seconds, 1):.0f} s: {listed(rises)}."
            found.append(Finding("rdma", label, "warning", message, *CABLE))
    return found
