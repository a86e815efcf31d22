"""One fault shows in several checks. This gives all of its findings the same advice."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..model.advice import BY_MAINTENANCE, BY_REBOOT, BY_RESET
from ..model.finding import Finding, failures

# Each of these cures all that the ones before it do.
_LADDER = ("none", "reset", "reboot", "power_cycle", "replace")
# A GPU can have these beside any other fault.
_APART = ("pcie", "slowdown", "license", "mig", "inforom")


def with_one_advice_for_each_cause(findings: Sequence[Finding]) -> tuple[Finding, ...]:
    settled = [_follow(each, _worst_of_its_gpu(each, findings)) for each in findings]
    failed = failures(settled)
    fabric = next((each for each in failed if each.check == "fabric"), None)
    broken = next((each for each in failed if each.check != "cuda" and each.check not in _APART), None)
    causes = {"nvlink": fabric, "fabric_health": fabric, "cuda": fabric or broken}
    followed = (_follow(each, causes.get(each.check)) for each in settled)
    return tuple(_within_reach(each, failed) for each in followed)


def _within_reach(finding: Finding, failed: Sequence[Finding]) -> Finding:
    """gpu_repair acts on failures, so it would do nothing for a warning that stands by itself."""
    if finding.status != "warning" or any(each.advice == finding.advice for each in failed):
        return finding
    return replace(finding, advice=finding.advice.replace(BY_RESET, BY_MAINTENANCE).replace(BY_REBOOT, BY_MAINTENANCE))


def _worst_of_its_gpu(finding: Finding, findings: Sequence[Finding]) -> Finding | None:
    related = [
        each
        for each in findings
        if each.target == finding.target and each.target.startswith("GPU") and each.check not in _APART
    ]
    curable = (each for each in failures(related) if each.remedy in _LADDER[1:])
    return max(curable, key=lambda each: _LADDER.index(each.remedy), default=None) if finding in related else None


def _follow(finding: Finding, cause: Finding | None) -> Finding:
    return replace(finding, advice=cause.advice, remedy=cause.remedy) if cause and finding.advice else finding
