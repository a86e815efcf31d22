"""Pairs benchmark results before and after, and works out the geometry of their plots."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Any

# In SVG units. A device has a slot of the plot, which its series share.
HEIGHT = 80
SLOT = 42
_GAP = 4
_MOST_POINTS = 16
# The histogram's bars, in percent. The outermost also hold whatever lies beyond them.
_BAR = 4
_REACH = 20

_Result = Mapping[str, Any]


@dataclass(frozen=True)
class Device:
    label: str
    before: _Result
    after: _Result

    @property
    def baseline(self) -> float | None:
        return self.after.get("baseline") or self.before.get("baseline")

    @property
    def change(self) -> float | None:
        """Of its speed in percent, against the run before if there was one, and otherwise against the baseline."""
        reference, result = self.before.get("median") or self.baseline, self.after.get("median")
        if not reference or result is None:
            return None
        is_time = result and self.after.get("higher_is_better") is False
        return float((reference / result if is_time else result / reference) - 1) * 100


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    devices: list[Device]

    @property
    def worst(self) -> Device | None:
        compared = (device for device in self.devices if device.change is not None)
        return min(compared, key=lambda device: device.change or 0, default=None)

    @property
    def comparable(self) -> bool:
        """False if the runs were on different devices, as after a change of MIG layout."""
        return len({(bool(device.before), bool(device.after)) for device in self.devices}) == 1

    @property
    def slowest(self) -> Device | None:
        measured = [device for device in self.devices if device.after.get("median") is not None]
        sign = -1 if measured and measured[0].after.get("higher_is_better") is False else 1
        return min(measured, key=lambda device: sign * device.after["median"], default=None)

    def middle(self, moment: str) -> float | None:
        """The median of the devices' medians."""
        medians = [getattr(device, moment).get("median") for device in self.devices]
        known = [value for value in medians if value is not None]
        return median(known) if known else None


@dataclass(frozen=True)
class Slot:
    device: Device
    # SVG paths by their class: for before and after a bar to the median and a line through the samples; the baseline.
    paths: dict[str, str]


@dataclass(frozen=True)
class Plot:
    top: float
    slots: list[Slot]


@dataclass(frozen=True)
class Histogram:
    name: str
    # The middle of each bar in percent, its number of devices, and its height.
    bars: list[tuple[int, int, int]]
    # The device that lost the most, and its host.
    worst: tuple[str, Device]


def metrics_of(benchmark: Mapping[str, Sequence[_Result]]) -> list[Metric]:
    # Paired by label: a MIG device that is made again has a new UUID.
    paired: defaultdict[tuple[str, str], dict[tuple[str, int], dict[str, _Result]]] = defaultdict(dict)
    for moment, results in benchmark.items():
        seen: Counter[tuple[tuple[str, str], str]] = Counter()
        for result in results:
            metric, label = (result["metric"], result.get("unit") or ""), result.get("label") or result["device"]
            seen[metric, label] += 1
            paired[metric].setdefault((label, seen[metric, label]), {})[moment] = result
    return [
        Metric(*metric, [Device(key[0], each.get("before", {}), each.get("after", {})) for key, each in pairs.items()])
        for metric, pairs in paired.items()
    ]


def plot(metric: Metric) -> Plot:
    """The scale starts at zero and is shared by all devices, so that noise looks small and a slow sibling shows."""
    values = [value for device in metric.devices for value in _series(device.before) + _series(device.after)]
    top = _round_up(max([0, *values, *(device.baseline or 0 for device in metric.devices)]))
    return Plot(top, [_slot(device, top) for device in metric.devices])


def histograms(hosts: Iterable[tuple[str, list[Metric]]]) -> list[Histogram]:
    compared = defaultdict(list)
    for host, metrics in hosts:
        for metric in metrics:
            for device in metric.devices:
                if device.change is not None:
                    compared[metric.name].append((device.change, host, device))
    found = []
    for name, changes in compared.items():
        counts = Counter(_BAR * round(max(-_REACH, min(_REACH, each[0])) / _BAR) for each in changes)
        most = max(counts.values())
        # One slow GPU among thousands must still be seen.
        bars = [(middle, count, max(4, round(HEIGHT * count / most))) for middle, count in sorted(counts.items())]
        found.append(Histogram(name, bars, min(changes, key=lambda each: each[0])[1:]))
    return found


def _slot(device: Device, top: float) -> Slot:
    runs = {moment: run for moment, run in (("before", device.before), ("after", device.after)) if _series(run)}
    width = (SLOT - 2 * _GAP) // max(len(runs), 1)
    paths = {}
    for position, (moment, run) in enumerate(runs.items()):
        left = _GAP + position * width
        paths[f"bar {moment}"] = f"{_path([run.get('median') or 0], top, left, width)}V{HEIGHT}H{left}"
        paths[moment] = _path(_thin(_series(run)), top, left, width)
    if device.baseline:
        paths["baseline"] = _path([device.baseline], top, 1, SLOT - 2)
    return Slot(device, paths)


def _series(result: _Result) -> list[float]:
    return [value for value in result.get("samples") or [result.get("median")] if value is not None]


def _thin(series: list[float]) -> list[float]:
    """Keeps the lowest and highest of each stretch, in their order, so that no dip is lost."""
    if len(series) <= _MOST_POINTS:
        return series
    length = math.ceil(len(series) / (_MOST_POINTS // 2))
    stretches = (series[start : start + length] for start in range(0, len(series), length))
    return [value for stretch in stretches for value in sorted((min(stretch), max(stretch)), key=stretch.index)]


def _path(series: list[float], top: float, left: int, width: int) -> str:
    points = series if len(series) > 1 else series * 2
    step = width / (len(points) - 1)
    return "M" + " ".join(
        f"{left + position * step:.0f},{HEIGHT * (1 - max(value, 0) / top):.0f}"
        for position, value in enumerate(points)
    )


def _round_up(value: float) -> float:
    """The next number of two digits above it."""
    if value <= 0:
        return 1
    step = 10.0 ** (math.floor(math.log10(value)) - 1)
    return (math.floor(value * 1.03 / step) + 1) * step
