"""Says in words what a change did to a host's speed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median
from typing import Any

from ...module_utils._benchmark.rules.figures import extremes, shortfall
from ...module_utils._host.model.gpu import joined
from .plots import Device, metrics_of

# Less than this is noise: in percent of the speed, and in points of the swing.
NOTABLE, _NOTABLE_SWING = 2, 5


def describe_change(benchmark: Mapping[str, Sequence[Mapping[str, Any]]]) -> str:
    """Empty unless some device was measured both before and after."""
    metrics, compared = defaultdict(list), False
    for metric in metrics_of(benchmark):
        if devices := [each for each in metric.devices if each.before.get("median") and each.after.get("median")]:
            compared = True
            for words in _differences(devices):
                metrics[words].append("The command" if metric.name == "command" else metric.name)
    sentences = [
        f"{joined(names)} {'are' if names[1:] else 'is'} {how}: {much}." for (how, much), names in metrics.items()
    ]
    return " ".join(sentences) or "The host is as fast and as steady as before." * compared


def _differences(devices: Sequence[Device]) -> Iterator[tuple[str, str]]:
    before, after = (max(_swing(getattr(each, moment)) for each in devices) for moment in ("before", "after"))
    if abs(after - before) >= _NOTABLE_SWING:
        yield (
            "steadier" if after < before else "less steady",
            f"samples swung by {before:.0f}%, and now by {after:.0f}%",
        )
    usual, worst = median(each.change or 0 for each in devices), min(devices, key=lambda each: each.change or 0)
    if abs(usual) >= NOTABLE:
        yield "faster" if usual > 0 else "slower", f"the median {'gained' if usual > 0 else 'lost'} {abs(usual):.0f}%"
    if (worst.change or 0) <= min(usual, 0) - NOTABLE:
        yield f"slower on {worst.label}", f"its median lost {-(worst.change or 0):.0f}%"


def _swing(result: Mapping[str, Any]) -> float:
    higher_is_better = result.get("higher_is_better", True)
    samples = [each for each in result.get("samples") or () if each is not None] or [result["median"]]
    return shortfall(*extremes(samples, higher_is_better), higher_is_better)
