"""Judges the Xids in the kernel's log: the driver's reports of GPU errors."""

from __future__ import annotations

import re
from collections import Counter

from ..._host.model.host import Host
from ..model.finding import HOST, Finding, Status

_LOADED = "NVRM: loading NVIDIA"
_XID = re.compile(r"NVRM: Xid \((?:PCI:)?([0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2})[^)]*\): (\d{1,4})\b(.*)", re.I | re.A)
_RECOVERY = 154
# The GPU is unfit until it is reset.
_FATAL = {
    48: "a double-bit ECC error",
    62: "a halted microcontroller",
    64: "a failure to record a memory repair",
    74: "an NVLink error",
    79: "it fell off the bus",
    95: "an uncontained memory error",
    119: "its GSP firmware timed out",
    120: "an error in its GSP firmware",
    140: "an unrecovered ECC error",
    _RECOVERY: "the driver asks for a reset or a reboot",
}
_OF_JOBS = {
    13: "an exception in a job's kernel",
    31: "a job's access to a bad address",
    43: "a job that was stopped after a fault",
    45: "the clean-up after a job that was ended",
}
_OF_MEMORY = {63: "a memory repair was recorded", 92: "many corrected memory errors", 94: "a contained memory error"}


def check_xids(host: Host, log: str) -> tuple[Finding, ...]:
    counts: Counter[tuple[str, int]] = Counter()
    # Those that the GPU has not recovered from, as far as the log shows.
    standing: set[tuple[str, int]] = set()
    for line in log.splitlines():
        if _LOADED in line:
            standing.clear()
        elif found := _XID.search(line):
            slot, code = found[1].lower(), int(found[2])
            if code == _RECOVERY and found[3].rstrip().endswith("(None)"):
                standing = {each for each in standing if each[0] != slot}
            else:
                counts[slot, code] += 1
                standing.add((slot, code))
    findings = (_finding(host, *key, count, standing=key in standing) for key, count in sorted(counts.items()))
    return tuple(findings) or (Finding("xid", HOST, "pass", "The kernel has logged no Xid since boot."),)


def _finding(host: Host, slot: str, code: int, count: int, *, standing: bool) -> Finding:
    label = next((gpu.label for gpu in host.gpus if gpu.pci_address.startswith(slot)), f"GPU {slot}.0")
    meaning = {**_FATAL, **_OF_JOBS, **_OF_MEMORY}.get(code)
    times = "once" if count == 1 else f"{count} times"
    message = f"{label} has logged Xid {code} {times} since boot{f': {meaning}' if meaning else ''}."
    status: Status = "warning"
    if code in _FATAL and standing:
        status, advice = "failure", "Reboot the host when it is idle. If the Xid comes back, have the GPU serviced."
    elif code in _FATAL:
        advice = "The GPU has been reset or the driver reloaded since. If the Xid comes back, have the GPU serviced."
    elif code in _OF_JOBS:
        advice = "That is usually the job's own doing. Suspect the GPU if different jobs cause it there."
    elif code in _OF_MEMORY:
        advice = "See the ecc, row_remapping and retired_pages checks."
    else:
        advice = "Look the number up in NVIDIA's Xid catalog."
    return Finding("xid", label, status, message, advice)
