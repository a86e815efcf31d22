"""Judges the JSON of `dcgmi diag -j`, from DCGM 3 and 4, beside its exit status."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from ..._health.model.finding import HOST, Advice, Finding
from ..._host.model.gpu import listed
from ..model.stage import Stage, not_run, stage
from ..model.wanted import DCGM
from .dcgm_errors import DcgmError, judge_error

_TOP_KEYS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_NO_ENGINE, _ERRORS_FOUND, _ISOLATE = 235, 226, 205
# By the exit status.
_REFUSALS = {
    217: "It needs DCGM to be free, and another diagnostic is running.",
    202: "It needs DCGM to be resumed, since it is paused.",
    233: "It needs GPUs of one kind.",
    204: "It needs DCGM's diagnostic program, which is not installed.",
    198: "It needs DCGM's tests for this level, which are not installed.",
}
_ENDINGS = {203: "was killed by a signal", 245: "timed out", _NO_ENGINE: "lost its host engine"}
_BY_HAND = Advice("Read the logs in /var/log/nvidia-dcgm and the kernel's, and run `dcgmi diag` by hand.")
_SKIPS = ("skip", "skipped", "not run")


class _Result(NamedTuple):
    test: str
    target: str
    status: str
    errors: tuple[DcgmError, ...]


def judge_dcgm(output: str, exit_status: int, level: int) -> Stage:
    try:
        document = json.JSONDecoder().raw_decode(output, output.index("{"))[0]
        report = next(document[key] for key in _TOP_KEYS if key in document)
        results, error = list(_results(report)), _squeezed(report.get("runtime_error", ""))
    except (ValueError, StopIteration, KeyError, TypeError, AttributeError):
        results, error = [], ""
    if not results and (refusal := _refusal(exit_status, error, output)):
        return not_run(f"{refusal} {error}".strip())
    findings = list(dict.fromkeys(finding for result in results for finding in _findings(result)))
    is_explained = exit_status == 0 or (exit_status == _ERRORS_FOUND and bool(findings))
    is_explained |= exit_status == _ISOLATE and any(each.status == "failure" for each in findings)
    if error or not (results and is_explained):
        said = error or ("" if results else f"It printed no results: {_squeezed(output)[-300:]!r}")
        ending = _ENDINGS.get(exit_status, "did not finish")
        message = f"DCGM's diagnostic {ending}, and dcgmi exited with {exit_status}. {said}".strip()
        findings.append(Finding(DCGM, HOST, "failure", message, *_BY_HAND))
    skipped = dict.fromkeys(each.test for each in results if each.status in _SKIPS)
    warned = dict.fromkeys(each.test for each in results if each.errors)
    passed = dict.fromkeys(each.test for each in results if each.test not in (*skipped, *warned))
    summary = f"At level {level}, DCGM passed {listed(passed) or 'no test on every GPU'}."
    summary += f" It gave warnings in {listed(warned)}." * bool(warned)
    summary += f" It skipped {listed(skipped)}." * bool(skipped)
    summary += f" {findings[0].message}" if findings else ""
    ran = any(each.status not in _SKIPS for each in results)
    return stage("not_run" if not ran else "partial" if skipped or findings else "pass", summary, findings)


def _refusal(exit_status: int, error: str, output: str) -> str | None:
    """A refusal, a crash and a timeout have one shape. Only what shows that no test began is a refusal."""
    said = error or output.strip()
    if exit_status == _NO_ENGINE and (not said or re.search("unable to (establish a )?connect", said, re.I)):
        return "It needs DCGM's host engine. Start the nvidia-dcgm service."
    if exit_status in (*_ENDINGS, _ISOLATE):
        return None
    if "Cannot load plugins" in error:
        return "It needs DCGM's plugins for the driver's version of CUDA."
    if exit_status != _ERRORS_FOUND and re.search(r"\bGPU\b[^.]* is not supported", error):
        return "It needs GPUs that DCGM supports."
    return _REFUSALS.get(exit_status)


def _results(report: dict[str, Any]) -> Iterator[_Result]:
    for test in (test for category in report.get("test_categories", ()) for test in category["tests"]):
        own = []
        for result in test["results"]:
            number = result.get("entity_id", result.get("gpu_id", result.get("gpu_ids")))
            target = HOST if number is None else f"{result.get('entity_group', 'GPU')} {number}"
            own.append(_Result(test["name"], target, result["status"].lower(), _errors(result)))
        yield from own
        if summary := test.get("test_summary"):  # An error that belongs to no GPU is only here.
            status, told = summary["status"].lower(), {error for each in own for error in each.errors}
            untold = tuple(error for error in _errors(summary) if error not in told)
            if status not in {each.status for each in own} or (untold and summary.get("warnings")):
                yield _Result(test["name"], HOST, status, untold)


def _errors(result: dict[str, Any]) -> tuple[DcgmError, ...]:
    """A test that passes can have recorded some. One that does not pass has one, even if it gives no words."""
    if not (said := result.get("warnings")):
        if result["status"].lower() in ("pass", *_SKIPS):
            return ()
        info = result.get("info") or ""
        said = info if isinstance(info, str) else " ".join(info)
    entries = [each if isinstance(each, dict) else {"warning": each} for each in _as_list(said)]
    return tuple(
        DcgmError(_squeezed(each["warning"])[:500], *(each.get(f"error_{k}") for k in ("id", "severity", "category")))
        for each in entries
    )


def _findings(result: _Result) -> Iterator[Finding]:
    for error in result.errors:
        status, advice = judge_error(error, is_only_warned=result.status == "warn")
        how = "gave a warning" if status == "warning" else "failed" if result.status == "fail" else "recorded an error"
        where = "the host" if result.target == HOST else result.target
        message = f"DCGM's test {result.test} {how} on {where}. {error.words}".strip()
        yield Finding(DCGM, result.target, status, message, *advice)


def _as_list(said: object) -> list[Any]:
    return said if isinstance(said, list) else [said]


def _squeezed(text: object) -> str:
    return " ".join(str(text).split())
