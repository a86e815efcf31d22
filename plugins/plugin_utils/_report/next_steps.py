"""What an operator is to do after a run, most urgent first. Pure."""

from __future__ import annotations

import enum
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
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
_CURES = {None: "Repair {hosts}", RELOAD: "Repair {hosts} by a reset", REBOOT: "Repair {hosts} by a reboot"}
# How a plan says that it lacks a consent. The milder one comes first.
_ASKS_FOR = {RELOAD: re.compile(f"needs {RELOAD}"), REBOOT: re.compile(f"needs {REBOOT}|A reboot is needed for")}
_CHANGING = [verb.value for verb in Verb if verb.changes_hosts]


class _Need(enum.Enum):
    """In the order in which they are to be met."""

    REPAIR = enum.auto()
    CURE = enum.auto()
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
    return [step for need in _Need if need in needing for step in _steps(need, needing[need], title, check_mode)]


def _need_of(outcome: Entry, title: str, check_mode: bool) -> _Need | None:
    status, kinds = outcome["status"], {claim["kind"] for claim in outcome["claims"]}
    is_plan = title in _CHANGING and status == Status.WOULD_CHANGE
    if status == Status.UNREACHABLE:
        return _Need.REACH
    if title in _CHANGING and status in MET and _lacking(outcome):
        return _Need.CURE if title == Verb.REPAIR else _Need.CONSENT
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


def _steps(need: _Need, hosts: Entries, title: str, check_mode: bool) -> Iterator[NextStep]:
    if need is _Need.CURE:
        yield from _cures(hosts, _lacking, None, check=check_mode)
    elif need is _Need.REPAIR:
        curable = {name: each for name, each in hosts.items() if _is_curable(each)}
        if others := [name for name in hosts if name not in curable]:
            yield _take_out(hosts, others)
        yield from _cures(curable, _consent_to_cure, "gpu_repair")
    else:
        yield _step(need, hosts, title, check_mode)


def _step(need: _Need, hosts: Entries, title: str, check_mode: bool) -> NextStep:
    names, plans = list(hosts), check_mode or title in _CHANGING
    lacking = {consent: True for consent in _ASKS_FOR if consent in map(_lacking, hosts.values())}
    if need is _Need.DRIVER:
        is_declared = any("driver" in gpu.get("as_declared", {}) for each in hosts.values() for gpu in gpus_of(each))
        version: dict[str, str | bool] = {} if is_declared else {"gpu_driver_version": "installed"}
        words = "Plan the repair of the driver of {hosts}"
        return NextStep(words, names, "gpu_setup", {**version, "gpu_hold": False}, check=True, scope="hosts")
    if need is _Need.CONSENT:
        # The consent is for the whole run, which --limit would free of its canary, so its plan must be read first.
        return NextStep(f"Plan again with {' and '.join(lacking)}, for {{hosts}}", names, None, lacking, check=True)
    again = "look again" if plans or title == Verb.AUDIT else f"repeat the whole {title}"
    late = any("gpu_deadline" in each["msg"] for each in hosts.values())
    return {
        _Need.UNDO: NextStep("Plan the way back for {hosts}", names, "gpu_rollback", check=True, scope="hosts"),
        _Need.MEND: NextStep(f"Mend what the report says of {{hosts}}, and {again}", names, check=plans),
        _Need.REACH: NextStep("Bring {hosts} back, and look again", names, "gpu_audit", scope="either"),
        _Need.PERSON: NextStep(
            "Hold {hosts} for a person to mend, since no repair can",
            *(names, "gpu_setup", {"gpu_hold": "waiting for service"}),
            scope="hosts",
        ),
        _Need.ACCEPT: NextStep(
            "Repeat the acceptance of {hosts}" + ", with a held partner added to the limit" * (len(names) == 1),
            *(names, "gpu_accept"),
            scope="hosts",
        ),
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


def _take_out(sick: Entries, incurable: Sequence[str]) -> NextStep:
    """A repair with no consent. Its budget is a share of the run's hosts, so several need the healthy ones too."""
    without_case = [name for name, each in sick.items() if not each["case"]]
    names = without_case if incurable[1:] and without_case else incurable
    is_out = all(takes_jobs(sick[name]) is False for name in names)
    words = "Save the evidence of {hosts}" if is_out else "Take {hosts} out of service, and save the evidence"
    return NextStep(words, names, "gpu_repair", scope="run" if incurable[1:] else "either")


def _cures(
    hosts: Entries, consent_of: Callable[[Entry], str | None], playbook: str | None, *, check: bool = False
) -> Iterator[NextStep]:
    """A repair goes as far as it is allowed on any host that it finds sick, so each consent names its own hosts."""
    for consent, words in _CURES.items():
        if names := [name for name, each in hosts.items() if consent_of(each) == consent]:
            yield NextStep(words, names, playbook, {consent: True} if consent else {}, check=check, scope="hosts")


def _consent_to_cure(outcome: Entry) -> str | None:
    """A reboot does all that a reset does. If a reset has been tried in vain, the repair asks for more."""
    consents = {_CONSENT_FOR[each["remedy"]] for each in _failures(outcome)}
    return REBOOT if REBOOT in consents else RELOAD if consents else None


def _failures(outcome: Entry) -> list[Mapping[str, Any]]:
    """A run that has made no health check still has those of the host's case."""
    is_checked = any(each["status"] in ("pass", "failure") for each in outcome["findings"])
    findings = outcome["findings"] if is_checked else (outcome["case"] or {}).get("findings", ())
    return [each for each in findings if each["status"] == "failure"]


def _is_curable(outcome: Entry) -> bool:
    return all(each.get("remedy") in _CONSENT_FOR for each in _failures(outcome))


def _lacking(outcome: Entry) -> str | None:
    asked = [consent for consent, words in _ASKS_FOR.items() if words.search(outcome["msg"])]
    asked += [REBOOT] * (outcome["status"] == Status.REBOOT_REQUIRED)
    return next((consent for consent in asked if f"{consent} has no effect" not in outcome["msg"]), None)
