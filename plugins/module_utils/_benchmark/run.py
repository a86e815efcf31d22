"""Measures the selected devices, judges the figures, and keeps the baseline."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping, Sequence

from .._health.model.finding import HOST, Finding, explained, failures
from .._host.model.errors import Deferred, GpufleetError
from .._host.model.gpu import listed
from .._host.session import Session
from .._host.store import load_clocks
from .model.series import Device, Metric, Series
from .model.wanted import Benchmark, Command
from .plan.baselines import as_baselines, baseline_key
from .plan.judge import judge_baselines, judge_siblings, judge_steadiness
from .plan.samples import find_samples
from .plan.targets import SEE_HEALTH, WORKLOAD, choose_devices, why_busy
from .system.baselines import load_baselines, save_baselines
from .system.built_in import run_built_in
from .system.command import Run, run_command

_COMPARES = ("auto", "compare")
_RECORDS = ("auto", "record")


def run_benchmark(session: Session, wanted: Benchmark, figures: dict[str, float] | None = None) -> dict[str, object]:
    """The module's result. Only a run that may record takes the host's lock, so the others need no root.

    `figures` stand before the host's baselines in a comparison. A run that ignores baselines adds its medians to them.
    """
    with session.writing() if wanted.baseline in _RECORDS else contextlib.nullcontext():
        host = session.observe()
        devices, findings = choose_devices(host, wanted.gpus)
        known = {} if wanted.baseline == "ignore" else load_baselines(session.machine, wanted.workload)
        if not devices:
            return _result(findings, [], f"Nothing was measured. {explained(findings)}")
        if session.check_mode:
            message = f"Would run on {listed(device.label for device in devices)}."
            return {**_result(findings, [], message), "passed": False if failures(findings) else None}
        locked_clocks = load_clocks(session.machine, host.boot_id)
        measured, problems = _measure(session, wanted, devices)
        comparable = {**known, **(figures or {})} if wanted.baseline in _COMPARES else {}
        compared = [(series, comparable.get(baseline_key(series, devices))) for series in measured]
        findings += problems + _judge(compared, wanted, locked_clocks)
        if intruders := why_busy(session.observe(), devices):
            if figures is not None and wanted.baseline == "ignore":
                raise Deferred(f"Something else began to use the GPUs while the benchmark ran: {intruders}.")
            return _disturbed(findings, compared, intruders)
        result = _result(findings, compared, f"Passed on {len(devices)} device{'s' * (len(devices) != 1)}.")
        new = {key: median for key, median in as_baselines(measured, devices).items() if key not in comparable}
        if figures is not None and wanted.baseline == "ignore":
            figures.update(new)
        if new and wanted.baseline in _RECORDS and not failures(findings):
            save_baselines(session.machine, wanted.workload, new, host.driver.loaded)
            result.update(changed=True, msg=f"{result['msg']} Recorded a baseline.")
        return result


def _measure(session: Session, wanted: Benchmark, devices: Sequence[Device]) -> tuple[list[Series], list[Finding]]:
    # The children of the workload would inherit the way to the session's worker.
    session.gpus.close()
    if wanted.command:
        measured, errors = _measure_command(wanted.command, wanted.warmup, devices)
        advice = "Run the command by hand, with CUDA_VISIBLE_DEVICES set to the device's UUID."
    else:
        whole, errors = run_built_in(session.machine, devices, wanted.warmup + wanted.samples, session.timeout)
        measured = [Series(series.device, series.metric, series.samples[wanted.warmup :]) for series in whole]
        advice = SEE_HEALTH
    problems = [
        Finding(WORKLOAD, device.label, "failure", f"{device.label}: {errors[device.uuid]}", advice)
        for device in devices
        if device.uuid in errors
    ]
    return measured, problems or [Finding(WORKLOAD, HOST, "pass", "The workload finished on every device.")]


def _measure_command(command: Command, warmup: int, devices: Sequence[Device]) -> tuple[list[Series], dict[str, str]]:
    metric = Metric("command", command.unit, command.higher_is_better)
    measured, errors = [], {}
    with run_command(command, devices) as runs:
        for run in runs:
            try:
                measured.append(_series_of(run, command, metric, warmup))
            except GpufleetError as error:
                errors[run.device.uuid] = str(error)
    return measured, errors


def _series_of(run: Run, command: Command, metric: Metric, warmup: int) -> Series:
    if problem := run.problem():
        raise GpufleetError(problem)
    samples = find_samples(run.lines(), command.metric)
    if not samples:
        raise GpufleetError(f"The metric found no sample in the command's output. {run.last_words()}")
    if len(samples) <= warmup:
        raise GpufleetError(f"The command gave {len(samples)} samples, and warmup drops {warmup}.")
    series = Series(run.device, metric, samples[warmup:])
    if not series.median:
        raise GpufleetError("The median of the command's samples is 0.")
    return series


def _judge(
    compared: Sequence[tuple[Series, float | None]], wanted: Benchmark, locked_clocks: Mapping[str, object]
) -> list[Finding]:
    measured = [series for series, _baseline in compared]
    if not measured:
        return []
    return [
        *(judge_baselines(compared, wanted.tolerance) if wanted.baseline in _COMPARES else ()),
        *judge_steadiness(measured, wanted.unsteadiness),
        *judge_siblings(measured, wanted.tolerance, locked_clocks),
    ]


def _disturbed(
    findings: Sequence[Finding], compared: Sequence[tuple[Series, float | None]], intruders: str
) -> dict[str, object]:
    """Figures that were taken beside a job are no baseline, and bad ones are no evidence against the host."""
    message = f"Something else began to use the GPUs while the benchmark ran: {intruders}."
    if any(finding.check != WORKLOAD for finding in failures(findings)):
        raise Deferred(f"{message} Its figures prove nothing.")
    warning = Finding(WORKLOAD, HOST, "warning", message, "No baseline was recorded. Drain the host first.")
    return _result([*findings, warning], compared, f"Passed. {message}")


def _result(
    findings: Sequence[Finding], compared: Sequence[tuple[Series, float | None]], unless_failed: str
) -> dict[str, object]:
    failed = failures(findings)
    return {
        "passed": not failed,
        "msg": explained(failed) or unless_failed,
        "findings": [finding.describe() for finding in findings],
        "results": [
            {
                "device": series.device.uuid,
                "label": series.device.label,
                "metric": series.metric.name,
                "unit": series.metric.unit,
                "samples": list(series.samples),
                "median": series.median,
                "baseline": baseline,
            }
            for series, baseline in compared
        ],
    }
