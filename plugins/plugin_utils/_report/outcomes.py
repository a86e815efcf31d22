"""How each host ended, as plain data in which every key is present."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from ...module_utils._health.model.finding import HOST, Finding
from ...module_utils._host.model.gpu import named
from .speed import describe_change

Outcome = dict[str, Any]
Outcomes = Mapping[str, Outcome]

# Worst first.
PROBLEMS = ("failed", "unreachable", "unhealthy", "refused", "deferred", "unknown")
CHANGES = ("reboot_required", "would_change", "changed")
MET = ("held", *CHANGES, "ok", "skipped")
STATUSES = (*PROBLEMS, "not_started", *MET)
NOTICE = "notice"
_UNTAKEN = ("refused", "deferred", "not_started")
_NO_RESULT = {"status": "unknown", "msg": "The run left no result for this host."}


def outcome_of(variable: object) -> Outcome:
    # Through JSON to shed Ansible's own string types, and NaN, which JSON readers refuse.
    given = json.loads(json.dumps(variable, default=str), parse_constant=lambda _name: None)
    if not isinstance(given, dict) or not given.get("status"):
        given = _NO_RESULT
    benchmark = {moment: (given.get("benchmark") or {}).get(moment) or [] for moment in ("before", "after")}
    return {
        "status": str(given["status"]),
        "msg": f"{given.get('msg') or ''} {describe_change(benchmark)}".strip(),
        **{key: bool(given.get(key)) for key in ("provisional", "rolled_back", "changed")},
        **{key: given.get(key) or [] for key in ("steps", "differences", "findings")},
        **{key: given.get(key) or None for key in ("host", "case", "acceptance", "fingerprint")},
        "benchmark": benchmark,
    }


def result_of_plan(plan: Outcome, *, applying: bool) -> Outcome:
    """How a host ended that got no further than a registered plan. The task itself may have failed."""
    status = plan.get("status", "unreachable" if plan.get("unreachable") else "failed")
    return {**plan, "status": "not_started" if applying and status == "would_change" else status}


def notices(warnings: Iterable[str]) -> list[dict[str, str]]:
    """What an operator must know belongs in the report, and not in a warning that scrolls past."""
    return [Finding(NOTICE, HOST, "warning", text).describe() for text in dict.fromkeys(warnings)]


def count_statuses(outcomes: Outcomes) -> dict[str, int]:
    counts = Counter(outcome["status"] for outcome in outcomes.values())
    return {status: counts[status] for status in sorted(counts, key=rank)}


def rank(status: str) -> int:
    """Lower is worse. A status of the user's own counts as a problem."""
    return STATUSES.index(status if status in STATUSES else "unknown")


def concerns(outcome: Outcome) -> list[dict[str, Any]]:
    """The findings that are not a pass, failures first."""
    found = [finding for finding in outcome["findings"] if finding["status"] != "pass"]
    return sorted(found, key=lambda finding: finding["status"] != "failure")


def steps_title(outcome: Outcome) -> str | None:
    """None if the steps were neither taken nor asked for as a plan."""
    if not outcome["steps"] or (outcome["status"] in _UNTAKEN and not outcome["changed"]):
        return None
    is_plan = outcome["status"] in ("would_change", "unhealthy") or (
        outcome["status"] == "held" and not outcome["changed"]
    )
    title = "plan" if is_plan else "steps taken"
    return title + (" (provisional: checked again on the device)" if outcome["provisional"] else "")


def counted_steps(steps: Iterable[Mapping[str, str]]) -> str:
    counts = Counter(step["resource"] for step in steps)
    if "reboot" in counts:
        counts["reboot"] = 1  # its other steps are side effects, and a count would read as so many reboots
    return ", ".join(resource if count == 1 else f"{resource} ({count} steps)" for resource, count in counts.items())


def summary(outcome: Outcome) -> str:
    return ". ".join(filter(None, (counted_steps(outcome["steps"] if steps_title(outcome) else ()), outcome["msg"])))


def gpus_of(outcome: Outcome) -> list[dict[str, Any]]:
    return list((outcome["host"] or {}).get("gpus") or [])


def gpu_model(outcome: Outcome) -> str:
    """Empty if no GPU could be named. One that fell off the bus has no name, and does not count."""
    return " + ".join(sorted({gpu["name"] for gpu in gpus_of(outcome) if gpu.get("name")}))


def name_gpus(gpus: Iterable[Mapping[str, Any]]) -> str:
    """A GPU that has no index goes by its address."""
    return named(
        str(gpu["index"] if isinstance(gpu.get("index"), int) else gpu.get("pci_address") or "?") for gpu in gpus
    )
