"""Gathers the driver's messages of this boot: from the kernel's buffer, the journal, and the host's earlier checks."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..rules.kernel_log import DMESG, JOURNAL, LOADED, OF_THE_DRIVER, Entry, Sieve, entries_of, spliced
from ..rules.xids import is_grave

_JOURNAL = ("journalctl", "--dmesg", "--boot", "--quiet", "--all", "--output=short-monotonic")
# The buffer wraps around and the journal is rotated, and neither may end a failure.
_KEPT = "/run/gpufleet-check.log"
_MOST_KEPT = 1000
# A buffer whose first message is later than this many seconds has lost its start.
_BOOT = 1


@dataclass(frozen=True)
class KernelLog:
    entries: Sequence[Entry]
    # It has no gap since the driver was loaded.
    is_whole: bool
    # The time of the buffer's last message.
    until: float

    def __str__(self) -> str:
        return "".join(f"{entry}\n" for entry in self.entries)


def gather_log(machine: Machine, timeout: float) -> KernelLog | None:
    """None if no log can be read."""
    # The journal goes first, so that whatever only it has is older than all of the buffer.
    journal = _sift(machine, (*_JOURNAL, f"--grep=^(?:{OF_THE_DRIVER})"), JOURNAL, timeout)
    buffer, kept = _sift(machine, ("dmesg",), DMESG, timeout), _load_kept(machine)
    if buffer.first is None and not journal.entries and not kept:
        return None
    entries = spliced(journal.entries, buffer.entries)
    reached = kept.until if kept and kept.is_whole else _BOOT
    is_whole = any(each.text.startswith(LOADED) for each in entries)
    is_whole |= buffer.first is not None and buffer.first <= max(reached, _BOOT)
    return KernelLog(spliced(kept.entries if kept else (), entries), is_whole, buffer.last or 0)


def keep_log(machine: Machine, log: KernelLog) -> None:
    """Only what can fail the host, or end such a failure. Of a message that is repeated, the last counts."""
    latest = {each.text: each for each in log.entries}
    grave = [each for each in log.entries if latest[each.text] is each and is_grave(each.text)]
    # Where a flood must be cut, its first message is the cause, and its last may be the cure.
    grave[_MOST_KEPT // 2 : -_MOST_KEPT // 2] = []
    lines = [str(each) for each in grave]
    content = {"boot_id": machine.boot_id(), "lines": lines, "whole": log.is_whole, "until": log.until}
    with contextlib.suppress(GpufleetError):
        machine.write(_KEPT, json.dumps(content), private=True)


def _load_kept(machine: Machine) -> KernelLog | None:
    with contextlib.suppress(GpufleetError, ValueError, KeyError, TypeError):
        kept = json.loads(machine.read(_KEPT) or "")
        if kept["boot_id"] == machine.boot_id():
            return KernelLog(entries_of("\n".join(kept["lines"])), bool(kept["whole"]), float(kept["until"]))
    return None


def _sift(machine: Machine, command: Sequence[str], prefix: str, timeout: float) -> Sieve:
    """What a program that fails has printed is not known to reach the present, so it counts for nothing."""
    sieve = Sieve(prefix)
    with contextlib.suppress(GpufleetError):
        if machine.run(command, timeout=timeout, take=sieve.take).rc == 0:
            return sieve
    return Sieve(prefix)
