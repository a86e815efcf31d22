"""Measures the selected devices, judges the figures, and keeps the baseline."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._health.model.finding import HOST, Finding, explained, failures
from .._host.driver_files import job_environment
from .._host.model.errors import Deferred
from .._host.model.gpu import listed
from .._host.model.host import Host
from .._host.session import Session
from .._host.store import load_clocks
from .model.series import Device, Series
from .model.wanted import RECORDED, Benchmark
from .rules.baselines import as_baselines, baseline_key
from .rules.floors import floor_of
from .rules.judge import judge_baselines, judge_floors, judge_siblings, judge_steadiness
from .rules.results import describe_series
from .rules.targets import SEE_HEALTH, WORKLOAD, choose_devices, why_busy
from .system.baselines import load_baselines, save_baselines
from .system.built_in import run_built_in
from .system.command import run_command

_COMPARES = ("auto", "compare")
_RECORDS = ("auto", "record")


def run_benchmark(
    session: Session, wanted: Benchmark, figures: dict[str, float] | None = None, *, gate: bool = False
) -> dict[str, Any]:
    """The module's result. Only a run that may record takes the host's lock, so the others need no root.

    `figures` stand before the host's baselines in a comparison. A run that ignores baselines adds its medians to them.
    A `gate` asks only whether the host got worse, so a floor is no more than a warning there.
    """
    with holding_host(session, wanted):
        result = measure_host(session, wanted, figures, gate=gate)
        if new := result.pop("to_record", None):
            save_baselines(session.machine, **new)
            result.update(changed=True, msg=f"{result['msg']} {RECORDED}")
        return result


def holding_host(session: Session, wanted: Benchmark) -> contextlib.AbstractContextManager[None]:
    return session.writing() if wanted.baseline in _RECORDS else contextlib.nullcontext()


def measure_host(
    session: Session, wanted: Benchmark, figures: dict[str, float] | None = None, *, gate: bool = False
) -> dict[str, Any]:
    """Writes nothing. Under `to_record` are the arguments of `save_baselines`, if the run has earned that."""
    host = session.observe()
    devices, findings = choose_devices(host, wanted.gpus)
    if not devices:
        return _result(findings, [], f"Nothing was measured. {explained(findings)}")
    workload = wanted.workload
    known = {} if wanted.baseline == "ignore" else load_baselines(session.machine, workload)
    if session.check_mode:
        message = f"Would run on {listed(device.label for device in devices)}."
        return {**_result(findings, [], message), "passed": False if failures(findings) else None}
    locked_clocks = load_clocks(session.machine, host.boot_id)
    measured, problems = _measure(session, host, wanted, devices)
    if wanted.floors:
        measured = [replace(series, floor=floor_of(series, devices, locked_clocks)) for series in measured]
    comparable = {**known, **(figures or {})} if wanted.baseline in _COMPARES else {}
    compared = [(series, comparable.get(baseline_key(series, devices))) for series in measured]
    findings += problems + _judge(compared, wanted, locked_clocks, gate=gate)
    results = [
        {**describe_series(series, host, workload, locked_clocks), "baseline": baseline}
        for series, baseline in compared
    ]
    if intruders := why_busy(session.observe(), devices):
        if figures is not None and wanted.baseline == "ignore":
            raise Deferred(f"Something else began to use the GPUs while the benchmark ran: {intruders}.")
        return _disturbed(findings, results, intruders)
    result = _result(findings, results, f"Passed on {len(devices)} device{'s' * (len(devices) != 1)}.")
    new = {key: median for key, median in as_baselines(measured, devices).items() if key not in comparable}
    if figures is not None and wanted.baseline == "ignore":
        figures.update(new)
    if new and wanted.baseline in _RECORDS and not failures(findings):
        result["to_record"] = {"workload": workload, "medians": new, "driver": host.driver.loaded}
    return result


def _measure(
    session: Session, host: Host, wanted: Benchmark, devices: Sequence[Device]
) -> tuple[list[Series], list[Finding]]:
    # The children of the workload would inherit the way to the session's worker.
    session.gpus.close()
    if wanted.command:
        with job_environment(session.machine, os.environ) as environment:
            measured, errors = run_command(wanted.command, wanted.warmup, devices, environment)
        advice = "Run the command by hand, with CUDA_VISIBLE_DEVICES set to the device's UUID."
    else:
        whole, errors = run_built_in(session, host, devices, wanted.warmup + wanted.samples)
        measured = [replace(series, samples=series.samples[wanted.warmup :]) for series in whole]
        advice = SEE_HEALTH
    problems = [
        Finding(WORKLOAD, device.label, "failure", f"{device.label}: {errors[device.uuid]}", advice)
        for device in devices
        if device.uuid in errors
    ]
    return measured, problems or [Finding(WORKLOAD, HOST, "pass", "The workload finished on every device.")]


def _judge(
    compared: Sequence[tuple[Series, float | None]],
    wanted: Benchmark,
    locked_clocks: Mapping[str, object],
    *,
    gate: bool,
) -> list[Finding]:
    measured = [series for series, _baseline in compared]
    if not measured:
        return []
    return [
        *(judge_baselines(compared, wanted.tolerance) if wanted.baseline in _COMPARES else ()),
        *judge_steadiness(measured, wanted.unsteadiness),
        *judge_siblings(measured, wanted.tolerance, locked_clocks),
        *judge_floors(measured, "warning" if gate else "failure"),
    ]


def _disturbed(findings: Sequence[Finding], results: list[dict[str, Any]], intruders: str) -> dict[str, Any]:
    """Figures that were taken beside a job are no baseline, and bad ones are no evidence against the host."""
    message = f"Something else began to use the GPUs while the benchmark ran: {intruders}."
    if any(finding.check != WORKLOAD for finding in failures(findings)):
        raise Deferred(f"{message} Its figures prove nothing.")
    warning = Finding(WORKLOAD, HOST, "warning", message, "No baseline was recorded. Drain the host first.")
    return _result([*findings, warning], [{**each, "kind": None} for each in results], f"Passed. {message}")


def _result(findings: Sequence[Finding], results: list[dict[str, Any]], unless_failed: str) -> dict[str, Any]:
    failed = failures(findings)
    return {
        "passed": not failed,
        "msg": explained(failed) or unless_failed,
        "findings": [finding.describe() for finding in findings],
        "results": results,
    }
