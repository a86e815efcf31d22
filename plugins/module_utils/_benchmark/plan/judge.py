"""The three judgements: against the baseline, within a series, and against siblings."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..._health.model.finding import HOST, Finding, Status
from ..._host.model.gpu import listed
from ..model.series import Metric, Series

_LOOK_AT_HEALTH = "Run health_info, and look for heat, a power limit or a narrow link."


def judge_baselines(compared: Sequence[tuple[Series, float | None]], tolerance: float) -> list[Finding]:
    found = []
    for series, baseline in compared:
        if baseline is not None and _is_beyond(series, baseline, tolerance):
            advice = "Undo the last change or, if the new speed is meant, run the benchmark with `baseline: record`."
            found.append(_worse("baseline", "failure", series, baseline, "its baseline", advice))
    if new := list(dict.fromkeys(series.device.label for series, baseline in compared if baseline is None)):
        message = f"There is no baseline to compare with for {listed(new)}, with this workload and this shape."
        found.append(Finding("baseline", HOST, "warning", message, "A run that passes can record one."))
    return found or [Finding("baseline", HOST, "pass", f"No median is over {tolerance:g}% worse than its baseline.")]


def judge_steadiness(measured: Sequence[Series], limit: float) -> list[Finding]:
    found = list(filter(None, (_steadiness(series, limit) for series in measured)))
    return found or [Finding("steadiness", HOST, "pass", "Every series is steady.")]


def judge_siblings(measured: Sequence[Series], tolerance: float, locked_clocks: Mapping[str, object]) -> list[Finding]:
    """Siblings have one shape and the same settings, so they have no reason to differ."""
    groups = defaultdict(list)
    for series in measured:
        gpu = series.device.gpu
        clocks = (gpu.settings.application_clocks, locked_clocks.get(gpu.pci_address))
        sharing = len(gpu.mig_devices) if series.metric.shared else None
        alike = (series.device.shape, sharing, gpu.ecc.current, gpu.settings.power_limit, clocks)
        groups[series.metric, alike].append(series)
    families = [group for group in groups.values() if len(group) > 1]
    found = [finding for group in families for finding in _laggards(group, tolerance)]
    message = "Every device keeps up with its siblings." if families else "Does not apply: no two devices are alike."
    return found or [Finding("siblings", HOST, "pass", message)]


def _laggards(group: Sequence[Series], tolerance: float) -> Iterator[Finding]:
    for series in group:
        usual = statistics.median(other.median for other in group if other is not series)
        if _is_beyond(series, usual, tolerance):
            # GPUs that share a PCIe switch are slower than those that do not, on a sound host too.
            status: Status = "warning" if series.metric.shared else "failure"
            yield _worse("siblings", status, series, usual, "its siblings' median", _LOOK_AT_HEALTH)


def _steadiness(series: Series, limit: float) -> Finding | None:
    """Dips below the median count fully. Peaks count only in a swing of twice the limit, as when most samples dip."""
    metric, label, count = series.metric, series.device.label, len(series.samples)
    if count == 1:
        message = f"{label} gave one sample, which cannot show whether it is steady."
        return Finding("steadiness", label, "warning", message, "Have the command print its metric more often.")
    ranked = sorted(series.samples, reverse=not metric.higher_is_better)
    strays = max(1, count // 10) if count >= 5 else 0
    worst, best = ranked[strays], ranked[-1 - strays]
    if _shortfall(metric, worst, series.median) <= limit and _shortfall(metric, worst, best) <= 2 * limit:
        return None
    low, high = sorted((worst, best))
    message = f"{label} is unsteady: {metric.name} swings between {_figure(low)} and {_figure(high, metric.unit)}."
    advice = f"If only the first samples are off, set warmup. Otherwise suspect the driver. {_LOOK_AT_HEALTH}"
    return Finding("steadiness", label, "failure", message, advice)


def _shortfall(metric: Metric, value: float, reference: float) -> float:
    """How much slower `value` is, in percent. Twice the time is half the speed."""
    slower, faster = (value, reference) if metric.higher_is_better else (reference, value)
    return round(100 * (1 - slower / faster), 9) if faster else 0


def _is_beyond(series: Series, reference: float, tolerance: float) -> bool:
    return _shortfall(series.metric, series.median, reference) > tolerance * (2 if series.metric.shared else 1)


def _worse(check: str, status: Status, series: Series, reference: float, whose: str, advice: str) -> Finding:
    metric, label = series.metric, series.device.label
    message = (
        f"{label} has {metric.name} at {_figure(series.median, metric.unit)}, which is "
        f"{_shortfall(metric, series.median, reference):.0f}% slower than {whose} of {_figure(reference)}."
    )
    return Finding(check, label, status, message, advice)


def _figure(value: float, unit: str = "") -> str:
    return f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".rstrip()
