"""Work on the host that has nothing to do with its GPUs, and that a reboot would cut off."""

from __future__ import annotations

import contextlib
import fcntl
import os
import re
import struct

from . import systemd
from .machine import Machine
from .recording import momentary

# struct flock: type, whence, start, length and pid.
_FLOCK = struct.Struct("hhqqi4x")
_LOCKS = (
    "/var/lib/dpkg/lock-frontend",
    "/var/lib/dpkg/lock",
    "/var/lib/rpm/.rpm.lock",
    "/usr/lib/sysimage/rpm/.rpm.lock",
)
_LOGIND = ("org.freedesktop.login1", "/org/freedesktop/login1", "org.freedesktop.login1.Manager")
_TEXT = r'"((?:[^"\\]|\\.)*)" '
# What it inhibits, who asks, why, the mode, the user and the process.
_INHIBITOR = re.compile(_TEXT * 4 + r"\d+ (\d+)")


def package_lock_holder(machine: Machine) -> int | None:
    """The process that is changing packages now."""
    for path in _LOCKS:
        with contextlib.suppress(OSError), os.fdopen(machine.open(path), "rb") as file:
            answer = fcntl.fcntl(file, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, 0, 0, 0))
            kind, *_range, pid = _FLOCK.unpack(answer)
            if kind != fcntl.F_UNLCK:
                return int(pid)
    named = machine.value("/var/lib/dnf/rpmdb_lock.pid") or ""
    return int(named) if named.isdigit() and machine.exists(f"/proc/{named}") else None


@momentary([])
def package_work(machine: Machine) -> list[str]:
    if (pid := package_lock_holder(machine)) is None:
        return []
    return [f"{machine.value(f'/proc/{pid}/comm') or 'a process'} (pid {pid}) holds the package manager's lock"]


@momentary([])
def inhibitors(machine: Machine) -> list[str]:
    """Before systemd 257, root's reboot goes through them. One that only delays it is systemd's to wait for."""
    # logind has a file here for each, so most hosts need not be asked.
    if not (machine.glob("/run/systemd/inhibit/*") and systemd.is_present(machine) and machine.which("busctl")):
        return []
    done = machine.run(["busctl", "call", *_LOGIND, "ListInhibitors"])
    if done.rc:
        return [f"logind does not tell what inhibits a shutdown ({done.stderr.strip()})"]
    return [
        f"{who} (pid {pid}) inhibits a shutdown: {why}"
        for what, who, why, mode, pid in _INHIBITOR.findall(done.stdout)
        if "shutdown" in what.split(":") and mode.startswith("block")
    ]
