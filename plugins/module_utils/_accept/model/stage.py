"""How one stage of an acceptance ended on one host."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import Any, Literal

from ..._health.model.finding import Finding, explained, failures

StageStatus = Literal["pass", "partial", "failure", "not_run"]
Stage = dict[str, Any]


def stage(status: StageStatus, message: str, findings: Sequence[Finding] = (), results: Sequence[Any] = ()) -> Stage:
    """A failure among the findings decides."""
    failed = failures(findings)
    return {
        "status": "failure" if failed else status,
        "message": explained(failed) or message,
        "findings": [finding.describe() for finding in findings],
        "results": list(results),
    }


def not_run(why: str) -> Stage:
    return stage("not_run", why)


def all_reduce_result(metric: str, label: str, samples: Sequence[float], floor: float | None) -> dict[str, Any]:
    """In the shape of the benchmark's results."""
    figures = {"samples": list(samples), "median": statistics.median(samples), "floor": floor}
    return {"device": None, "label": label, "metric": metric, "unit": "GB/s", "higher_is_better": True, **figures}
