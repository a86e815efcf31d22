"""How each host ended, as plain data in which every key is present."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypedDict

from ...module_utils._engine.protocol import Outcome, Service, ShownClaim, ShownFinding, ShownStep, Timeline
from ...module_utils._health.model.finding import HOST, Finding
from ...module_utils._host.model.gpu import named
from ...module_utils._host.model.status import Status
from .prose import natural
from .speed import describe_change


class Entry(TypedDict):
    """A host in the report."""

    # The value of a Status, or a word of the user's own.
    status: str
    msg: str
    provisional: bool
    rolled_back: bool
    changed: bool
    sick: bool
    claims: list[ShownClaim]
    steps: list[ShownStep]
    differences: list[dict[str, str]]
    findings: list[dict[str, Any]]
    host: dict[str, Any] | None
    case: dict[str, Any] | None
    acceptance: dict[str, Any] | None
    fingerprint: str | None
    benchmark: dict[str, list[dict[str, Any]]]
    service: Service | None
    timeline: Timeline | None
    limit: str


Entries = Mapping[str, Entry]

STATUSES = tuple(Status)
PROBLEMS = STATUSES[: STATUSES.index(Status.NOT_STARTED)]
CHANGES = (Status.REBOOT_REQUIRED, Status.WOULD_CHANGE, Status.CHANGED)
MET = (Status.HELD, *CHANGES, Status.OK, Status.SKIPPED)
SECTIONS = ("Need attention", "Have warnings", "Not started", "With changes", "Nothing to do")
NOTICE = "notice"
SICK = "sick, and not held on purpose"
_AND_MORE = re.compile(r" \(and \d+ more\)$")
_UNTAKEN = (Status.REFUSED, Status.DEFERRED, Status.NOT_STARTED)
_NO_RESULT = {"status": Status.UNKNOWN, "msg": "The run left no result for this host."}


def outcome_of(variable: object) -> Entry:
    # Through JSON to shed Ansible's own string types, and NaN, which JSON readers refuse.
    given = json.loads(json.dumps(variable, default=str), parse_constant=lambda _name: None)
    if not isinstance(given, dict) or not given.get("status"):
        given = _NO_RESULT
    benchmark = {moment: (given.get("benchmark") or {}).get(moment) or [] for moment in ("before", "after")}
    return {
        "status": str(given["status"]),
        "msg": f"{given.get('msg') or ''} {describe_change(benchmark)}".strip(),
        "provisional": bool(given.get("provisional")),
        "rolled_back": bool(given.get("rolled_back")),
        "changed": bool(given.get("changed")),
        "sick": bool(given.get("sick")),
        "claims": given.get("claims") or [],
        "steps": given.get("steps") or [],
        "differences": given.get("differences") or [],
        "findings": given.get("findings") or [],
        "host": given.get("host") or None,
        "case": given.get("case") or None,
        "acceptance": given.get("acceptance") or None,
        "fingerprint": given.get("fingerprint") or None,
        "benchmark": benchmark,
        "service": given.get("service") or None,
        "timeline": given.get("timeline") or None,
        "limit": str(given.get("limit") or ""),
    }


def result_of_plan(plan: Mapping[str, object], *, applying: bool) -> dict[str, object]:
    """How a host ended that got no further than a registered plan. The task itself may have failed."""
    status = plan.get("status", Status.UNREACHABLE if plan.get("unreachable") else Status.FAILED)
    return {**plan, "status": Status.NOT_STARTED if applying and status == Status.WOULD_CHANGE else status}


def why_failing(outcome: Entry, fail_on: Collection[str] = (), *, owes_reboot: bool = False) -> str | None:
    """None for a host that does not fail the run."""
    if outcome["status"] not in MET:
        return outcome["status"]
    # A plan must pass in order to be approved, and that of a repair is about sick hosts.
    if outcome["sick"] and outcome["status"] != Status.WOULD_CHANGE:
        return SICK
    present = {
        "drift": outcome["status"] == Status.WOULD_CHANGE,
        "reboot_required": outcome["status"] == Status.REBOOT_REQUIRED or owes_reboot,
        "warning": bool(concerns(outcome)),
        "held": outcome["status"] == Status.HELD,
    }
    return next((f"{signal}, which gpu_fail_on names" for signal in fail_on if present[signal]), None)


def unsaid_claims(outcome: Entry) -> list[str]:
    """Why the host is out of service, as far as its message and its notices do not say so."""
    said = " ".join((outcome["msg"], *(each["message"] for each in outcome["findings"] if each["check"] == NOTICE)))
    reasons = dict.fromkeys(claim["reason"].rstrip(".") for claim in outcome["claims"])
    return [f"out of service: {reason}" for reason in reasons if _AND_MORE.sub("", reason).lower() not in said.lower()]


def notices(warnings: Iterable[str]) -> list[dict[str, str]]:
    """What an operator must know belongs in the report, and not in a warning that scrolls past."""
    return [Finding(NOTICE, HOST, "warning", text).describe() for text in dict.fromkeys(warnings)]


def count_statuses(outcomes: Entries) -> dict[str, int]:
    return counted(outcome["status"] for outcome in outcomes.values())


def counted(statuses: Iterable[str]) -> dict[str, int]:
    counts = Counter(statuses)
    return {status: counts[status] for status in sorted(counts, key=rank)}


def rank(status: str) -> int:
    """Lower is worse. A status of the user's own counts as a problem."""
    return STATUSES.index(status if status in STATUSES else Status.UNKNOWN)


def section_of(outcome: Entry) -> int:
    """Its place among the `SECTIONS`."""
    status, found = outcome["status"], concerns(outcome)
    if rank(status) < len(PROBLEMS) or outcome["sick"] or any(each["status"] == "failure" for each in found):
        return 0
    is_out = outcome["service"] and outcome["service"]["takes_jobs"] is False
    if found or outcome["claims"] or is_out or status == Status.HELD:
        return 1
    return 2 if status == Status.NOT_STARTED else 3 if status in CHANGES else 4


def trouble_first(outcomes: Entries) -> dict[str, Entry]:
    def place(name: str) -> tuple[int, bool, int, str]:
        outcome = outcomes[name]
        section, has_fault = section_of(outcome), any(each["check"] != NOTICE for each in concerns(outcome))
        return section, section > 0 and not has_fault, rank(outcome["status"]), natural(name)

    return {name: outcomes[name] for name in sorted(outcomes, key=place)}


def concerns(outcome: Entry | Outcome) -> list[ShownFinding]:
    """The findings that are not a pass, failures first."""
    found = [finding for finding in outcome["findings"] if finding["status"] != "pass"]
    return sorted(found, key=lambda finding: finding["status"] != "failure")


def steps_title(outcome: Entry) -> str | None:
    """None if the steps were neither taken nor asked for as a plan."""
    if not outcome["steps"] or (outcome["status"] in _UNTAKEN and not outcome["changed"]):
        return None
    is_plan = outcome["status"] in (Status.WOULD_CHANGE, Status.UNHEALTHY) or (
        outcome["status"] == Status.HELD and not outcome["changed"]
    )
    title = "plan" if is_plan else "steps taken"
    return title + (" (provisional: checked again on the device)" if outcome["provisional"] else "")


def counted_steps(steps: Iterable[Mapping[str, str]]) -> str:
    counts = Counter(step["resource"] for step in steps)
    if "reboot" in counts:
        counts["reboot"] = 1  # its other steps are side effects, and a count would read as so many reboots
    return ", ".join(resource if count == 1 else f"{resource} ({count} steps)" for resource, count in counts.items())


def summary(outcome: Entry) -> str:
    return ". ".join(filter(None, (counted_steps(outcome["steps"] if steps_title(outcome) else ()), outcome["msg"])))


def host_of(outcome: Mapping[str, Any]) -> dict[str, Any]:
    return outcome["host"] or {}


def gpus_of(outcome: Mapping[str, Any]) -> list[dict[str, Any]]:
    return list(host_of(outcome).get("gpus") or [])


def gpu_model(outcome: Mapping[str, Any]) -> str:
    """Empty if no GPU could be named. One that fell off the bus has no name, and does not count."""
    return " + ".join(sorted({gpu["name"] for gpu in gpus_of(outcome) if gpu.get("name")}))


def name_gpus(gpus: Iterable[Mapping[str, Any]]) -> str:
    """A GPU that has no index goes by its address."""
    return named(
        str(gpu["index"] if isinstance(gpu.get("index"), int) else gpu.get("pci_address") or "?") for gpu in gpus
    )
