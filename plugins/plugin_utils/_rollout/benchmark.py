"""The course of gpu_benchmark.yml. A host that lags behind the others must not keep its figures as a baseline."""

from __future__ import annotations

from collections.abc import Mapping

from ...module_utils._benchmark.model.wanted import RECORDED
from ...module_utils._health.model.finding import explained, failures
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from .._link import Link, Reply
from .._report.fleet import compare_with_fleet


def measure(link: Link) -> Reply:
    result = link.call("benchmark")
    status = Status.FAILED if result.get("passed") is False else Status.OK if result.get("results") else Status.SKIPPED
    if held := result.pop("held", None):
        result.update(status=Status.HELD, msg=f"{held} {result.get('msg', '')}".strip())
    return {"status": status, **result, "benchmark": {"after": result.pop("results", [])}}


def compare(outcomes: Mapping[str, Reply]) -> None:
    measured = {
        name: (each["benchmark"]["after"], each["tolerance"]) for name, each in outcomes.items() if "tolerance" in each
    }
    for name, findings in compare_with_fleet(measured).items():
        outcome = outcomes[name]
        outcome["findings"] += [finding.describe() for finding in findings]
        if failed := failures(findings):
            outcome.pop("to_record", None)
            if outcome["status"] == Status.OK:
                outcome.update(status=Status.FAILED, msg=explained(failed))


def record(link: Link, outcome: Reply) -> Reply:
    try:
        reply = link.call("record", **outcome["to_record"])
    except GpufleetError as error:
        reply = {"failed": True, "status": error.status, "msg": str(error)}
    if reply.get("failed"):
        return {**outcome, "status": reply["status"], "msg": f"The baseline was not recorded. {reply['msg']}"}
    return {**outcome, "changed": True, "msg": f"{outcome['msg']} {RECORDED}"}
