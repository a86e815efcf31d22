"""Compares and prints figures, for the host and for the report alike."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.series import Metric


def shortfall(value: float, reference: float, higher_is_better: bool = True) -> float:
    """How much slower `value` is, in percent. Twice the time is half the speed."""
    slower, faster = (value, reference) if higher_is_better else (reference, value)
    return round(100 * (1 - slower / faster), 9) if faster else 0


def is_beyond(metric: Metric, value: float, reference: float, tolerance: float) -> bool:
    return shortfall(value, reference, metric.higher_is_better) > tolerance * (2 if metric.shared else 1)


def extremes(samples: Sequence[float], higher_is_better: bool) -> tuple[float, float]:
    """The worst and the best, once a tenth at each end is left out."""
    ranked = sorted(samples, reverse=not higher_is_better)
    strays = max(1, len(ranked) // 10) if len(ranked) >= 5 else 0
    return ranked[strays], ranked[-1 - strays]


def figure(value: float | None, unit: str = "") -> str:
    return "" if value is None else f"{value:{',.0f' if abs(value) >= 100 else '.3g'}} {unit}".rstrip()


def describe_lag(who: str, metric: Metric, value: float, whose: str, reference: float) -> str:
    slower = shortfall(value, reference, metric.higher_is_better)
    return (
        f"{who} has {metric.name} at {figure(value, metric.unit)}, which is "
        f"{slower:.0f}% slower than {whose} of {figure(reference)}."
    )
