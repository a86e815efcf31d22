"""The judgements of one host: against its floors and its baseline, within a series, and against siblings."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from ..._health.model.finding import HOST, Finding, FindingStatus
from ..._host.model.gpu import listed
from ..model.series import Series
from .figures import describe_lag, extremes, figure, is_beyond, shortfall

_LOOK_AT_HEALTH = "Run health_info, and look for heat, a power limit or a narrow link."


def judge_floors(measured: Sequence[Series], status: FindingStatus) -> list[Finding]:
    advice = f"{_LOOK_AT_HEALTH} For a GPU that is shared or encrypts its traffic, turn `gpu_benchmark_floors` off."
    floors = [(series, series.floor) for series in measured if series.floor]
    found = [_worse("floor", status, each, floor, "its floor", advice) for each, floor in floors if each.median < floor]
    message = "Every median is above its floor." if floors else "Does not apply: no figure has a floor."
    return found or [Finding("floor", HOST, "pass", message)]


def judge_baselines(compared: Sequence[tuple[Series, float | None]], tolerance: float) -> list[Finding]:
    found = []
    for series, baseline in compared:
        if baseline is not None and is_beyond(series.metric, series.median, baseline, tolerance):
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
    groups = defaultdict(list)
    for series in measured:
        groups[series.metric, likeness(series, locked_clocks)].append(series)
    families = [group for group in groups.values() if len(group) > 1]
    found = [finding for group in families for finding in _laggards(group, tolerance)]
    message = "Every device keeps up with its siblings." if families else "Does not apply: no two devices are alike."
    return found or [Finding("siblings", HOST, "pass", message)]


def likeness(series: Series, locked_clocks: Mapping[str, object]) -> str:
    """Equal for devices that have one shape and the same settings, and so no reason to differ."""
    gpu = series.device.gpu
    clocks = (gpu.settings.application_clocks, locked_clocks.get(gpu.pci_address))
    sharing = len(gpu.mig_devices) if series.metric.shared else None
    return repr((series.device.shape, sharing, gpu.ecc.current, gpu.settings.power_limit, clocks))


def _laggards(group: Sequence[Series], tolerance: float) -> Iterator[Finding]:
    for series in group:
        usual = statistics.median(other.median for other in group if other is not series)
        if is_beyond(series.metric, series.median, usual, tolerance):
            # GPUs that share a PCIe switch are slower than those that do not, on a sound host too.
            status: FindingStatus = "warning" if series.metric.shared else "failure"
            yield _worse("siblings", status, series, usual, "its siblings' median", _LOOK_AT_HEALTH)


def _steadiness(series: Series, limit: float) -> Finding | None:
    """Dips below the median count fully. Peaks count only in a swing of twice the limit, as when most samples dip."""
    metric, label, count = series.metric, series.device.label, len(series.samples)
    if count == 1:
        message = f"{label} gave one sample, which cannot show whether it is steady."
        return Finding("steadiness", label, "warning", message, "Have the command print its metric more often.")
    worst, best = extremes(series.samples, metric.higher_is_better)
    dip, swing = (shortfall(worst, reference, metric.higher_is_better) for reference in (series.median, best))
    if dip <= limit and swing <= 2 * limit:
        return None
    low, high = sorted((worst, best))
    message = f"{label} is unsteady: {metric.name} swings between {figure(low)} and {figure(high, metric.unit)}."
    advice = f"If only the first samples are off, set warmup. Otherwise suspect the driver. {_LOOK_AT_HEALTH}"
    return Finding("steadiness", label, "failure", message, advice)


def _worse(check: str, status: FindingStatus, series: Series, reference: float, whose: str, advice: str) -> Finding:
    label = series.device.label
    message = describe_lag(label, series.metric, series.median, whose, reference)
    return Finding(check, label, status, message, advice)
