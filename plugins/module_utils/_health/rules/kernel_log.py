"""Tells the driver's own messages from the rest of the kernel's log, in which any user can have a text printed."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

LOADED = "NVRM: loading NVIDIA"
# Some of the kernel's messages start with a process's name. That has at most 15 characters, and each of these has more.
OF_THE_DRIVER = (
    rf"{LOADED}|NVRM: Xid \((?:PCI:)?[0-9a-fA-F]{{4}}:[0-9a-fA-F]{{2}}:|nvidia-nvswitch\d+: SXid \("
    "|NVRM: GPU at PCI:|NVRM: GPU Board Serial Number: "
)
_STAMP = r"\[ *(\d+\.\d+)\]"
_ENTRY = re.compile(rf"^(?:{_STAMP} )?((?:{OF_THE_DRIVER}).*)$", re.M)
# What stands before a message. The kernel may name the caller.
DMESG = rf"{_STAMP}(?: ?\[ *[TC]\d+\])? "
JOURNAL = rf"{_STAMP} \S+ kernel: "
_MOST_CONTINUED = 1024


@dataclass(frozen=True)
class Entry:
    # By the kernel's clock.
    stamp: float | None
    text: str

    def __str__(self) -> str:
        return self.text if self.stamp is None else f"[{self.stamp:.6f}] {self.text}"


def entries_of(log: str) -> list[Entry]:
    return [Entry(float(stamp) if stamp else None, text) for stamp, text in _ENTRY.findall(log)]


def spliced(earlier: Sequence[Entry], later: Sequence[Entry]) -> list[Entry]:
    """`later` is a log's end, and `earlier` may reach further back. Two logs need not agree on the time."""
    repeated, only_earlier = Counter(entry.text for entry in later), []
    for entry in reversed(earlier):
        repeated[entry.text] -= 1
        if repeated[entry.text] < 0:
            only_earlier.append(entry)
    return [*reversed(only_earlier), *later]


class Sieve:
    """Takes a program's output piece by piece, since a log can have any size, and keeps the driver's messages.

    dmesg and journalctl indent what follows a line break inside a message, so that cannot pass for a new message.
    Only a dmesg that has no /dev/kmsg, as in some containers, does not.
    """

    def __init__(self, prefix: str) -> None:
        self._start = re.compile(f"{prefix}((?:{OF_THE_DRIVER}).*)".encode())
        self._stamp = re.compile(_STAMP.encode())
        self._rest, self._is_continued = b"", False
        self.entries: list[Entry] = []
        # The times of the first and the last message of any kind.
        self.first: float | None = None
        self.last: float | None = None

    def take(self, piece: bytes) -> None:
        """An empty piece is the end."""
        *lines, self._rest = (self._rest + (piece or b"\n")).split(b"\n")
        for line in lines:
            if found := self._start.match(line):
                self.entries.append(Entry(float(found[1]), found[2].decode(errors="replace").rstrip()))
                self._is_continued = True
            elif self._is_continued and line[:1] in (b" ", b""):
                begun = self.entries.pop()
                text = f"{begun.text} {line.strip().decode(errors='replace')}".rstrip()
                self.entries.append(Entry(begun.stamp, text[:_MOST_CONTINUED]))
            else:
                self._is_continued = False
        if self.first is None:
            self.first = next((float(found[1]) for line in lines if (found := self._stamp.match(line))), None)
        self.last = next((float(found[1]) for line in reversed(lines) if (found := self._stamp.match(line))), self.last)
