"""What an operator is to do after a run, most urgent first. Pure."""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ...module_utils._engine.model.claims import WORK, Kind
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .outcomes import MET, Entries, Entry, gpus_of, host_of
from .prose import natural
from .service import takes_jobs

RELOAD, REBOOT = "gpu_allow_reload", "gpu_allow_reboot"
_CONSENT_FOR = {"reset": RELOAD, "reboot": REBOOT}
# How a plan says that it lacks a consent. The milder one comes first.
_ASKS_FOR = {RELOAD: re.compile(f"needs {RELOAD}"), REBOOT: re.compile(f"needs {REBOOT}|A reboot is needed for")}
_CHANGING = [verb.value for verb in Verb if verb.changes_hosts]


class _Need(enum.Enum):
    """In the order in which they are to be met."""

    REPAIR = enum.auto()
    UNDO = enum.auto()
    CONSENT = enum.auto()
    DRIVER = enum.auto()
    MEND = enum.auto()
    REACH = enum.auto()
    PERSON = enum.auto()
    ACCEPT = enum.auto()
    GO_ON = enum.auto()
    APPLY = enum.auto()
    PLAN = enum.auto()
    MAINTAIN = enum.auto()


@dataclass(frozen=True)
class NextStep:
    # With {hosts} in it.
    words: str
    hosts: Sequence[str]
    # None: the one that has just run.
    playbook: str | None = None
    variables: Mapping[str, str | bool] = field(default_factory=dict)
    check: bool = False
    # "hosts": it must touch no others. "either": it has nothing to do on the others. "run": it needs all of this run's.
    scope: Literal["hosts", "either", "run"] = "run"


def next_steps(outcomes: Entries, title: str, *, check_mode: bool) -> list[NextStep]:
    needing: defaultdict[_Need | None, dict[str, Entry]] = defaultdict(dict)
    for name in sorted(outcomes, key=natural):
        need = _need_of(outcomes[name], title, check_mode)
        needing[need][name] = outcomes[name]
        if need is _Need.DRIVER and not outcomes[name]["claims"]:  # It must not take jobs until then.
            needing[_Need.REPAIR][name] = outcomes[name]
    # One run of the same playbook serves all of these, and the first has the most to say about it.
    again = [need for need in (_Need.MEND, _Need.CONSENT, _Need.GO_ON, _Need.APPLY) if need in needing]
    if _Need.APPLY in again and _Need.CONSENT not in again:
        again.remove(_Need.APPLY)
    if _Need.UNDO in needing:  # The rollout stays stopped until then.
        needing.pop(_Need.GO_ON, None)
    for need in again[1:] if title in _CHANGING else ():
        needing.pop(need, None)
    return [_step(need, needing[need], title, check_mode) for need in _Need if need in needing]


def _need_of(outcome: Entry, title: str, check_mode: bool) -> _Need | None:
    status, kinds = outcome["status"], {claim["kind"] for claim in outcome["claims"]}
    is_plan = title in _CHANGING and status == Status.WOULD_CHANGE
    if status == Status.UNREACHABLE:
        return _Need.REACH
    if title in _CHANGING and status in MET and _lacking(outcome):
        return _Need.CONSENT
    if is_plan:
        return _Need.APPLY if check_mode else _Need.GO_ON
    if status in (Status.DEFERRED, Status.NOT_STARTED):
        return _Need.GO_ON
    # A rollback that names a host whose change is over would undo a good one.
    is_broken = status in (Status.FAILED, Status.UNHEALTHY) and title not in (Verb.ROLLBACK, Verb.REPAIR)
    if is_broken and kinds & {kind.value for kind in WORK} and not outcome["rolled_back"]:
        return _Need.UNDO
    if Kind.REJECTION.value in kinds and outcome["sick"]:
        return _Need.MEND if title == Verb.ACCEPT else _Need.ACCEPT
    if status == Status.UNHEALTHY or (outcome["sick"] and status in MET):
        return _need_of_the_sick(outcome, title)
    if status not in MET or (status == Status.REBOOT_REQUIRED and title in _CHANGING):
        return _Need.MEND
    return {Status.WOULD_CHANGE.value: _Need.PLAN, Status.REBOOT_REQUIRED.value: _Need.MAINTAIN}.get(status)


def _need_of_the_sick(outcome: Entry, title: str) -> _Need:
    failed = _failures(outcome)
    if any(each["check"] == "driver" and "gpu_driver_version" in each.get("advice", "") for each in failed):
        return _Need.DRIVER if host_of(outcome).get("driver_status") != "absent" else _Need.MEND
    has_had_its_repair = title == Verb.REPAIR or (outcome["case"] and not _is_curable(outcome))
    return _Need.PERSON if has_had_its_repair else _Need.REPAIR


def _step(need: _Need, hosts: Entries, title: str, check_mode: bool) -> NextStep:
    names, plans = list(hosts), check_mode or title in _CHANGING
    lacking = dict.fromkeys(sorted({consent for each in hosts.values() for consent in _lacking(each)}), True)
    if need is _Need.REPAIR:
        return _repair(hosts)
    if need is _Need.DRIVER:
        is_declared = any("driver" in gpu.get("as_declared", {}) for each in hosts.values() for gpu in gpus_of(each))
        version: dict[str, str | bool] = {} if is_declared else {"gpu_driver_version": "installed"}
        words = "Plan the repair of the driver of {hosts}"
        return NextStep(words, names, "gpu_setup", {**version, "gpu_hold": False}, check=True, scope="hosts")
    if need is _Need.CONSENT:
        words = (
            f"Allow the {' and the '.join(name for name, each in _CONSENT_FOR.items() if each in lacking)} of {{hosts}}"
        )
        return NextStep(words, names, None, lacking, check=check_mode)
    late = any("gpu_deadline" in each["msg"] for each in hosts.values())
    return {
        _Need.UNDO: NextStep("Plan the way back for {hosts}", names, "gpu_rollback", check=True, scope="hosts"),
        _Need.MEND: NextStep("Mend what the report says of {hosts}, and look again", names, check=plans),
        _Need.REACH: NextStep("Bring {hosts} back, and look again", names, "gpu_audit", scope="either"),
        _Need.PERSON: NextStep(
            "Hold {hosts} for a person to mend, since no repair can",
            *(names, "gpu_setup", {"gpu_hold": "waiting for service"}),
            scope="hosts",
        ),
        _Need.ACCEPT: NextStep("Repeat the acceptance of {hosts}", names, "gpu_accept"),
        _Need.GO_ON: NextStep(
            "Go on with {hosts} " + ("under a new gpu_deadline" if late else "once nothing is in the way"),
            names,
            check=check_mode,
        ),
        _Need.APPLY: NextStep("Carry out the plan for {hosts}", names),
        _Need.PLAN: NextStep("Plan the change of {hosts}", names, "gpu_setup", lacking, check=True, scope="either"),
        _Need.MAINTAIN: NextStep(
            "Plan the reboot of {hosts}", names, "gpu_maintain", {REBOOT: True}, check=True, scope="either"
        ),
    }[need]


def _repair(hosts: Entries) -> NextStep:
    curable = [each for each in hosts.values() if _is_curable(each)]
    consents = {_CONSENT_FOR[finding["remedy"]] for each in curable for finding in _failures(each)}
    consents |= {REBOOT for each in curable if each["case"] and _failures(each)}  # The reset may have been tried.
    if len(curable) == len(hosts):
        words = "Repair {hosts}"
    elif all(takes_jobs(each) is False for each in hosts.values()):
        words = "Save the evidence of {hosts}" + ", and repair what can be" * bool(curable)
    else:
        words = "Take {hosts} out of service, " + ("and repair what can be" if curable else "and save the evidence")
    # The budget is a share of the run's hosts. Among the sick alone, one that stays out would use it up.
    scope: Literal["either", "run"] = "either" if len(hosts) in (1, len(curable)) else "run"
    return NextStep(words, list(hosts), "gpu_repair", dict.fromkeys(sorted(consents), True), scope=scope)


def _failures(outcome: Entry) -> list[Mapping[str, Any]]:
    """A run that has made no health check still has those of the host's case."""
    is_checked = any(each["status"] in ("pass", "failure") for each in outcome["findings"])
    findings = outcome["findings"] if is_checked else (outcome["case"] or {}).get("findings", ())
    return [each for each in findings if each["status"] == "failure"]


def _is_curable(outcome: Entry) -> bool:
    return all(each.get("remedy") in _CONSENT_FOR for each in _failures(outcome))


def _lacking(outcome: Entry) -> list[str]:
    asked = [consent for consent, words in _ASKS_FOR.items() if words.search(outcome["msg"])]
    asked += [REBOOT] * (outcome["status"] == Status.REBOOT_REQUIRED)
    return [consent for consent in asked if f"{consent} has no effect" not in outcome["msg"]][:1]
