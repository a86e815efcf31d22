"""Finds a Python for the boot unit and the gpufleet command, which run as root with none of Ansible's environment."""

from __future__ import annotations

import functools
import os
import re
import subprocess
import sys
from collections.abc import Iterator

from ..._host.machine import Machine
from ..._host.model.core_names import CORE, PACKAGE, RUNTIME_FOLDER
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.runtime import COMMAND, UNIT_PATH, Interpreter, interpreter_in
from ..._host.paths import reach
from ..._host.recording import recorded

_SYSTEM = "/usr/bin/python3"
_BESIDE = ("/usr/bin/python3.*", "/usr/libexec/platform-python", "/usr/local/bin/python3*")
_NAME = re.compile(r"python3(\.\d+)?|platform-python")
# What a unit's command line and a script's first line both take as it is.
_PLAIN_PATH = re.compile(r"/[\w./+-]{1,120}", re.A)
_EMPTIED = ("/tmp/", "/var/tmp/", "/run/", "/dev/shm/")
_DISKS = ("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs")
# Minimal packages and own builds lack some of these modules.
_CAN_RUN = """
import sys
if sys.version_info < (3, 9):
    sys.exit("it is Python %d.%d" % sys.version_info[:2])
import ctypes, hashlib, json, os, pyexpat, zlib
print(os.path.dirname(os.__file__))
"""
_RUNS = f"""
import sys
sys.path.insert(0, sys.argv[1])
import {PACKAGE}._monitor.cli, {PACKAGE}._resources.boot.entry
"""
_TIMEOUT = 60


@recorded("interpreter", assume=Interpreter(_SYSTEM))
def find_interpreter(machine: Machine) -> Interpreter:
    """The one in use stays while it serves, so that it does not follow Ansible's from run to run."""
    problems: dict[str, str] = {}
    for path, is_in_use in _candidates(machine):
        if path not in problems:
            try:
                _require_usable(machine, path, is_in_use=is_in_use)
            except GpufleetError as error:
                problems[path] = str(error)
            else:
                return Interpreter(path)
    tried = "; ".join(f"{path}: {why}" for path, why in problems.items())
    return Interpreter(
        problem=f"The host has no Python that can run the boot restore and {COMMAND} ({tried}). "
        "Install Python 3.9 or later from the distribution's packages."
    )


def require_runs_core(machine: Machine, path: str) -> None:
    """Once the host has its copy of the core."""
    if not _is_running_us(program := _program(machine, path)):
        try:
            _run(program, _RUNS, str(machine.path(f"{RUNTIME_FOLDER}/{CORE}")))
        except GpufleetError as error:
            raise GpufleetError(f"{path} cannot run {RUNTIME_FOLDER}/{CORE}: {error}.") from None


def _candidates(machine: Machine) -> Iterator[tuple[str, bool]]:
    """The distribution's come before Ansible's, since they get its updates and nobody tidies them away."""
    for file in (UNIT_PATH, COMMAND):
        if in_use := interpreter_in(machine.read(file)):
            yield in_use, True
    if machine.exists(_SYSTEM):
        yield _SYSTEM, False
    for pattern in _BESIDE:
        found = (path for path in machine.glob(pattern) if _NAME.fullmatch(os.path.basename(path)))
        yield from ((path, False) for path in sorted(found, key=lambda path: (len(path), path), reverse=True))
    # A virtual environment is left for the Python that it was made from.
    yield os.path.realpath(sys.executable), False


def _program(machine: Machine, path: str) -> str:
    """Ansible's own interpreter is not under the machine's root."""
    return str(machine.path(path)) if machine.exists(path) else path


def _require_usable(machine: Machine, path: str, *, is_in_use: bool) -> None:
    program = _program(machine, path)
    if not _PLAIN_PATH.fullmatch(path):
        raise Refused("a unit cannot name that path")
    _require_sealed(program)
    resolved = os.path.realpath(program).removeprefix(str(machine.root).rstrip("/"))
    if not all(_is_there_at_boot(machine, each) for each in (path, resolved)):
        raise Refused("it is not on a disk that is there at boot")
    if not (is_in_use and _is_running_us(program)):  # That spares most runs a process.
        _require_sealed(_run(program, _CAN_RUN))


def _is_running_us(program: str) -> bool:
    return os.path.realpath(program) == os.path.realpath(sys.executable)


def _require_sealed(path: str) -> None:
    try:
        with reach("/", path) as place:
            place.require_sealed()
    except OSError as error:
        raise Refused(error.strerror) from None


def _is_there_at_boot(machine: Machine, path: str) -> bool:
    """A network's file systems come later than the unit, unless the system itself is on them."""
    rows = (line.split() for line in (machine.read("/proc/self/mounts") or "").splitlines())
    kinds = {"/": "", **{row[1].rstrip("/") + "/": row[2] for row in rows if len(row) > 2}}
    mount = max((folder for folder in kinds if f"{path}/".startswith(folder)), key=len)
    return not path.startswith(_EMPTIED) and (f"{RUNTIME_FOLDER}/".startswith(mount) or kinds[mount] in _DISKS)


@functools.cache
def _run(program: str, source: str, *arguments: str) -> str:
    command = [program, "-I", "-B", "-c", source, *arguments]
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env={}, cwd="/", timeout=_TIMEOUT, check=False
        )
    except OSError as error:
        raise Refused(error.strerror) from None
    except subprocess.TimeoutExpired:
        raise Refused(f"it did not answer within {_TIMEOUT} s") from None
    said = os.fsdecode(done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    if done.returncode:
        raise Refused(said[:200] or f"it exited with {done.returncode}")
    return said
