"""Judges the driver's reports in the kernel's log: Xids for GPUs, and SXids for NVSwitches."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping

from ..._host.model.host import Host
from ..model.advice import BY_RESET, REBOOT, RESET
from ..model.finding import HOST, Advice, Finding, FindingStatus
from .kernel_log import LOADED, entries_of
from .recovery import NO_ACTION, action_named, judge_action

_XID = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})[^)]*\): (\d{1,4})\b(.*)", re.I | re.A)
_SXID = re.compile(r"\S+ SXid \(PCI:([0-9a-f:.]{12})\): (\d{1,6}), (Fatal|Non-fatal)\b", re.I | re.A)
# A line may have the name of a user's process, which comes before the driver's own words.
_SEVERITY = re.compile(r".*\s(Fatal|Nonfatal)\b", re.A)
_RECOVERY = 154
# These say in their line whether they are fatal.
_OF_NVLINK = range(144, 151)
# NVIDIA's catalogue wants a reset for these. It has a workflow for 48 and 74, which ends in one.
_NEED_RESET = {
    46: "it stopped processing",
    48: "a double-bit ECC error",
    62: "a halted microcontroller",
    64: "a failure to record a memory repair",
    74: "an NVLink error",
    95: "an uncontained memory error",
    109: "a context switch timed out",
    110: "a security fault",
    119: "its GSP firmware timed out",
    120: "an error in its GSP firmware",
    136: "a link could not be trained",
    140: "an unrecovered ECC error",
    143: "it could not be initialised",
    155: "an NVLink error",
    156: "a part of it was retired",
    158: "a fatal timeout",
    **dict.fromkeys(_OF_NVLINK, "an NVLink error"),
}
_NEED_MORE = {
    54: ("its power cable is not connected", Advice("Power the host off, and check the cable.", "power_cycle")),
    79: ("it fell off the bus", REBOOT),
    151: ("its keys could not be rotated", REBOOT),
}
_OF_JOBS = {
    13: "an exception in a job's kernel",
    31: "a job's access to a bad address",
    43: "a job that was stopped after a fault",
    45: "the clean-up after a job that was ended",
}
_OF_MEMORY = {63: "a memory repair was recorded", 92: "many corrected memory errors", 94: "a contained memory error"}
_MEANINGS = {**_NEED_RESET, **_OF_JOBS, **_OF_MEMORY, **{code: row[0] for code, row in _NEED_MORE.items()}}
JOBS_DOING = Advice("That is usually the job's own doing. Suspect the GPU if different jobs cause it there.")
_PAST = Advice("It has been reset or the driver reloaded since. If the error comes back, have it serviced.")
_UNSEEN_RESET = Advice(
    f"{BY_RESET} This driver does not show a reset by hand, so after one the check passes "
    "only after a reload or a reboot.",
    "reset",
)
# By slot and Xid: what the GPU has not recovered from, as far as can be told.
Standing = dict[tuple[str, int], tuple[FindingStatus, Advice]]


def check_xids(
    host: Host, log: str, actions: Mapping[str, str], resets: Mapping[str, float] | None = None
) -> tuple[Finding, ...]:
    """By PCI address: what the driver asks for now, and how far the log had come when a repair reset the GPU."""
    reset_at = {address.rpartition(".")[0]: stamp for address, stamp in (resets or {}).items()}
    now = {address.rpartition(".")[0]: action for address, action in actions.items()}
    counts: Counter[tuple[str, int]] = Counter()
    standing: Standing = {}
    grave = set()
    for entry in entries_of(log):
        if entry.text.startswith(LOADED):
            standing.clear()
        elif found := _XID.match(entry.text):
            key, rest = (found[1].lower(), int(found[2])), found[3]
            if key[1] == _RECOVERY and _has_recovered(rest, now.get(key[0])):
                standing = {each: verdict for each, verdict in standing.items() if each[0] != key[0]}
            elif key[1] != _RECOVERY or key[0] not in now:  # Otherwise the recovery check has the later word.
                counts[key] += 1
                if verdict := _verdict(key[1], rest):
                    grave.add(key)
                    was_reset = entry.stamp is not None and entry.stamp <= reset_at.get(key[0], -1)
                    if not (verdict[1] == RESET and was_reset):
                        standing[key] = verdict
    for key, (status, advice) in standing.items():
        if advice == RESET and now.get(key[0], NO_ACTION) == NO_ACTION:
            standing[key] = status, _UNSEEN_RESET
    findings = (
        _finding(host, *key, count, standing.get(key) or ("warning", _PAST if key in grave else _advice_for(key[1])))
        for key, count in sorted(counts.items())
    )
    return tuple(findings) or (Finding("xid", HOST, "pass", "The kernel has logged no Xid since boot."),)


def is_grave(message: str) -> bool:
    """It can fail the host, or end such a failure."""
    if xid := _XID.match(message):
        return _verdict(int(xid[2]), xid[3]) is not None
    sxid = _SXID.match(message)
    return sxid[3].lower() == "fatal" if sxid else message.startswith(LOADED)


def is_from_ending_a_job(finding: Finding) -> bool:
    return finding.check == "xid" and any(_OF_JOBS[code] in finding.message for code in (43, 45))


def last_entry(log: str) -> float:
    """Its time, by the kernel's clock."""
    return max((entry.stamp for entry in entries_of(log) if entry.stamp is not None), default=-1)


def check_sxids(log: str) -> tuple[Finding, ...]:
    counts: Counter[tuple[str, int, bool]] = Counter()
    standing: set[tuple[str, int, bool]] = set()
    for entry in entries_of(log):
        if entry.text.startswith(LOADED):
            standing.clear()
        elif found := _SXID.match(entry.text):
            standing.add(error := (found[1].lower(), int(found[2]), found[3].lower() == "fatal"))
            counts[error] += 1
    findings = []
    for (switch, code, fatal), count in sorted(counts.items()):
        label, fails = f"NVSwitch {switch}", fatal and (switch, code, fatal) in standing
        message = f"{label} has logged the {'' if fatal else 'non-'}fatal SXid {code} {_times(count)} since boot."
        advice = REBOOT if fails else _PAST if fatal else Advice("If it keeps coming, read Fabric Manager's log.")
        findings.append(Finding("sxid", label, "failure" if fails else "warning", message, *advice))
    return tuple(findings) or (Finding("sxid", HOST, "pass", "No NVSwitch has logged an error since boot."),)


def _asked_for(notice: str) -> str:
    return action_named(notice.rpartition("(")[2])


def _has_recovered(notice: str, action_now: str | None) -> bool:
    """A reset is not logged. That the driver asked for one, and no longer does, shows it."""
    asked = _asked_for(notice)
    return asked == NO_ACTION or (action_now == NO_ACTION and judge_action(asked)[0] == "failure")


def _verdict(code: int, rest: str) -> tuple[FindingStatus, Advice] | None:
    if code == _RECOVERY:
        return judge_action(_asked_for(rest))
    if code in _NEED_MORE:
        return "failure", _NEED_MORE[code][1]
    harmless = code in _OF_NVLINK and not ((severity := _SEVERITY.match(rest)) and severity[1] == "Fatal")
    return ("failure", RESET) if code in _NEED_RESET and not harmless else None


def _advice_for(code: int) -> Advice:
    if code in _OF_JOBS:
        return JOBS_DOING
    if code in _OF_MEMORY:
        return Advice("See the ecc, row_remapping and retired_pages checks.")
    return Advice("Look the number up in NVIDIA's Xid catalog.")


def _finding(host: Host, slot: str, code: int, count: int, verdict: tuple[FindingStatus, Advice]) -> Finding:
    label = next((gpu.label for gpu in host.gpus if gpu.pci_address.startswith(slot)), f"GPU {slot}.0")
    meaning = "the driver asks for a recovery" if code == _RECOVERY else _MEANINGS.get(code)
    message = f"{label} has logged Xid {code} {_times(count)} since boot{f': {meaning}' if meaning else ''}."
    return Finding("xid", label, verdict[0], message, *verdict[1])


def _times(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
