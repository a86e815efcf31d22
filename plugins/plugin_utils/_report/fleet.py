"""Compares like GPUs across hosts."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._benchmark.model.series import HOST_TO_DEVICE, Metric
from ...module_utils._benchmark.rules.figures import describe_lag, is_beyond
from ...module_utils._health.model.finding import Finding

Result = dict[str, Any]
_ADVICE = "Look for heat, a power limit, a narrow link, or another driver or BIOS than the other hosts have."


def compare_with_fleet(hosts: Mapping[str, tuple[Sequence[Result], float]]) -> dict[str, list[Finding]]:
    """Each host has its results and its tolerance. Results that have a like on another host get a `fleet_median`."""
    alike: defaultdict[tuple[str, str], defaultdict[str, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for name, (results, _tolerance) in hosts.items():
        for result in (each for each in results if each.get("kind")):
            alike[result["metric"], result["kind"]][name].append(result)
    found = defaultdict(list)
    for group in (each for each in alike.values() if len(each) > 1):
        first = next(iter(group.values()))[0]
        metric = Metric(
            first["metric"], first["unit"], first["higher_is_better"], first["metric"] == HOST_TO_DEVICE.name
        )
        # Of two middle hosts the better counts, or two hosts could never differ by more than half as much.
        middle = statistics.median_high if metric.higher_is_better else statistics.median_low
        usual = middle(statistics.median(each["median"] for each in results) for results in group.values())
        for name, results in group.items():
            for result in results:
                result["fleet_median"] = usual
                if is_beyond(metric, result["median"], usual, hosts[name][1]):
                    found[name].append(_lagging(result, metric, usual))
    return found


def _lagging(result: Result, metric: Metric, usual: float) -> Finding:
    who = result["label"] if result["device"] else "The host"
    message = describe_lag(who, metric, result["median"], "the fleet's median", usual)
    # Copies from the host depend on its wiring, which may differ between sound hosts.
    target = result["label"] if result["device"] else "host"
    return Finding("fleet", target, "warning" if metric.shared else "failure", message, _ADVICE)
