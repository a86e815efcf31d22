"""What is wrong with a host, with one entry for each cause. The findings have one for each check that saw it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ...module_utils._health.model.finding import HOST
from .outcomes import NOTICE, Entry, concerns, gpus_of
from .prose import fold, fold_gpus

# Shaped like a finding. Its `check` may name several.
Cause = dict[str, Any]
_NOT_RUN = re.compile(r"The \w+ check could not run(?P<why>(?: on GPU \S+)?: .*)", re.S)
_NEEDS = {
    "replace": "must be replaced",
    "power_cycle": "needs a power cycle",
    "reboot": "needs a reboot",
    "reset": "needs a reset",
}


def causes_of(outcome: Entry) -> list[Cause]:
    """Failures come first. GPUs of which the same is to be said share a cause."""
    groups: list[list[Cause]] = []
    for finding in concerns(outcome):
        group = next((each for each in groups if _follows(finding, each[0])), None)
        if group is None:
            groups.append([finding])
        else:
            group.append(finding)
    causes = fold(map(_as_one, groups), "target", "message")
    return [{**cause, "message": fold_gpus(cause["message"])} for cause in causes]


def faults_of(outcome: Entry) -> list[Cause]:
    return [cause for cause in causes_of(outcome) if cause["check"] != NOTICE]


def unsaid_faults(outcome: Entry) -> list[Cause]:
    """Those that its message lacks. One that has a cause's first sentence has told of it."""
    said = fold_gpus(outcome["msg"])
    return [cause for cause in faults_of(outcome) if cause["message"].partition(". ")[0].rstrip(".") not in said]


def marked_gpus(outcome: Entry) -> list[dict[str, Any]]:
    """The host's GPUs. One that a finding is about has `fault`: its status, and a few words."""
    found = concerns(outcome) or (outcome["case"] or {}).get("findings", []) * outcome["sick"]
    worst = {finding.get("target"): finding for finding in reversed(found)}
    marked = []
    for gpu in gpus_of(outcome):
        finding = worst.get(f"GPU {gpu.get('index')}") or worst.get(f"GPU {gpu.get('pci_address')}")
        marked.append({**gpu, "fault": finding and (finding["status"], _in_short(finding))})
    return marked


def _in_short(finding: Mapping[str, Any]) -> str:
    if finding["status"] == "failure":
        return _NEEDS.get(finding.get("remedy", ""), f"failed: {finding['check']}")
    return f"warning: {finding['check']}"


def _follows(finding: Cause, first: Cause) -> bool:
    """The health check gives all findings of one fault the same advice."""
    if not finding.get("advice") or finding["advice"] != first.get("advice"):
        return False
    if first["status"] == "failure":
        return finding.get("target") in (HOST, first.get("target"))
    why = _why_not_run(finding)
    return why is not None and why == _why_not_run(first)


def _why_not_run(finding: Cause) -> str | None:
    found = _NOT_RUN.fullmatch(finding["message"])
    return found["why"] if found else None


def _as_one(group: Sequence[Cause]) -> Cause:
    first, *others = group
    told = [first, *(each for each in others if not _why_not_run(each))]
    message = " ".join(dict.fromkeys(each["message"] for each in told))
    if untold := len(group) - len(told):
        if why := _why_not_run(first):
            message = " ".join([f"{untold + 1} checks could not run{why}", *(each["message"] for each in told[1:])])
        else:
            message += f" {untold} other check{'s' * (untold > 1)} could not run because of that."
    return {
        "target": HOST,
        **first,
        "check": ", ".join(dict.fromkeys(each["check"] for each in told)),
        "message": message,
    }
