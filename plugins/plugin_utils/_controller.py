"""Names the main process of an ansible-playbook, and sees whether it lives. Private to this collection."""

from __future__ import annotations

import hashlib
import multiprocessing
import os
import socket
import subprocess
from pathlib import Path

_PROC = Path("/proc")


class ControllerGone(Exception):
    """It is no GpufleetError, since whatever handles those goes on to do something else."""


def main_pid() -> int:
    """Each task runs in a worker, which knows who started it even after that process has died."""
    parent = multiprocessing.parent_process()
    return parent.pid if parent and parent.pid else os.getpid()


def name_of(pid: int) -> str:
    """Empty if no such process is seen. No other process has the same name, on this machine or another."""
    birth = _birth_in_proc(pid) if (_PROC / "self/stat").exists() else _birth_by_ps(pid)
    return f"{pid}-{hashlib.sha256(birth.encode()).hexdigest()[:16]}" if birth else ""


def is_running(controller: str) -> bool:
    pid = controller.partition("-")[0]
    return pid.isascii() and pid.isdigit() and len(pid) < 10 and name_of(int(pid)) == controller


def is_gone(own: str) -> bool:
    """For a worker's own controller. That is its parent for as long as it lives, which needs no /proc and no ps."""
    return main_pid() not in (os.getppid(), os.getpid()) and not is_running(own)


def _birth_in_proc(pid: int) -> str | None:
    try:
        state, *fields = (_PROC / f"{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
        # Containers share the boot, and each has its own pids.
        machine = (_PROC / "sys/kernel/random/boot_id").read_text() + os.readlink(_PROC / "self/ns/pid")
    except (OSError, ValueError):
        return _birth_by_ps(pid) if (_PROC / str(pid)).exists() else None
    return None if state in "ZX" else f"{machine} {fields[18]}"


def _birth_by_ps(pid: int) -> str | None:
    plain = {**os.environ, "LC_ALL": "C", "TZ": "UTC"}
    try:
        command = ["ps", "-o", "stat=", "-o", "lstart=", "-p", str(pid)]
        state, *started = subprocess.run(command, capture_output=True, text=True, env=plain, check=False).stdout.split()
    except (OSError, ValueError):
        return None
    return None if state[0] in "ZX" else " ".join((socket.gethostname(), *started))
