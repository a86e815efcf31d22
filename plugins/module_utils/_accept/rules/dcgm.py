"""Judges the JSON of `dcgmi diag -j`, from DCGM 3 and 4. Its exit status tells less."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from ..._health.model.finding import HOST, Finding, FindingStatus
from ..._host.model.gpu import listed
from ..model.stage import Stage, not_run, stage
from ..model.wanted import DCGM

_TOP_KEYS = ("DCGM Diagnostic", "DCGM GPU Diagnostic")
_CANNOT_START = {
    235: "It needs DCGM's host engine. Start the nvidia-dcgm service.",
    217: "It needs DCGM to be free, and another diagnostic is running.",
}
_ADVICE = "Send this report to the vendor, with the output of nvidia-bug-report.sh."


def judge_dcgm(output: str, exit_status: int, level: int) -> Stage:
    if exit_status in _CANNOT_START:
        return not_run(_CANNOT_START[exit_status])
    try:
        document = json.JSONDecoder().raw_decode(output, output.index("{"))[0]
        report = next(document[key] for key in _TOP_KEYS if key in document)
        results = list(_results(report))
    except (ValueError, StopIteration, KeyError, TypeError, AttributeError):
        return _broken(f"dcgmi exited with {exit_status}, and printed no report: {' '.join(output.split())[-300:]!r}")
    error = " ".join(str(report.get("runtime_error", "")).split())
    if not results:
        return not_run(f"DCGM could not start: {error}") if error else _broken("DCGM's report has no results.")
    findings = [
        _finding("warning" if status == "warn" else "failure", test, target, said)
        for test, target, status, said in results
        if status not in ("pass", "skip", "not run", "skipped")
    ]
    if error or (exit_status and not findings):
        findings.append(Finding(DCGM, HOST, "failure", f"dcgmi exited with {exit_status}. {error}".strip(), _ADVICE))
    skipped = list(dict.fromkeys(test for test, _on, status, _said in results if status.startswith(("skip", "not "))))
    passed = dict.fromkeys(test for test, _on, status, _said in results if status == "pass" and test not in skipped)
    summary = f"At level {level}, DCGM passed {listed(passed) or 'no test on every GPU'}."
    summary += f" It skipped {listed(skipped)}." * bool(skipped)
    ran = any(status == "pass" for _test, _on, status, _said in results)
    return stage("not_run" if not ran else "partial" if skipped or findings else "pass", summary, findings)


def _results(report: dict[str, Any]) -> Iterator[tuple[str, str, str, str]]:
    """The test, what it ran on, its status and DCGM's words."""
    for test in (test for category in report.get("test_categories", ()) for test in category["tests"]):
        statuses = set()
        for result in test["results"]:
            number = result.get("entity_id", result.get("gpu_id", result.get("gpu_ids")))
            target = HOST if number is None else f"{result.get('entity_group', 'GPU')} {number}"
            statuses.add(status := result["status"].lower())
            yield test["name"], target, status, _words(result)
        # An error that belongs to no GPU is only in the summary.
        if (summary := test.get("test_summary")) and summary["status"].lower() not in statuses:
            yield test["name"], HOST, summary["status"].lower(), _words(summary)


def _words(result: dict[str, Any]) -> str:
    said = result.get("warnings") or result.get("info") or []
    texts = [said] if isinstance(said, str) else [each["warning"] if isinstance(each, dict) else each for each in said]
    return " ".join(" ".join(texts).split())[:500]


def _finding(status: FindingStatus, test: str, target: str, said: str) -> Finding:
    how = "failed" if status == "failure" else "gave a warning"
    message = f"DCGM's test {test} {how} on {'the host' if target == HOST else target}. {said}".strip()
    return Finding(DCGM, target, status, message, _ADVICE if status == "failure" else "Read DCGM's log.")


def _broken(message: str) -> Stage:
    return stage("failure", "", [Finding(DCGM, HOST, "failure", message, "Run `dcgmi diag` by hand.")])
