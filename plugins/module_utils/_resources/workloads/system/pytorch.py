"""Asks a Python environment about its PyTorch. No GPU is opened."""

from __future__ import annotations

import json
import os
import pwd
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ...._host.machine import Machine
from ...._host.model.errors import Refused
from ...._host.paths import Untrusted, reach
from ..model.pytorch import Build, Installation

_MARK = "gpufleet-pytorch:"
_NOBODY = 65534
# get_arch_list() is empty in most releases when no GPU is usable, which is just when the answer is needed.
# Python passes over what it may not read, so after a failed import the probe looks for such a file.
_PROBE = f"""
import json, os, platform, site, sys
found = dict(python_version=platform.python_version(), machine=platform.machine(), build=dict())
try:
    import torch
    flags = getattr(torch._C, "_cuda_getArchFlags", lambda: " ".join(torch.cuda.get_arch_list()))
    found["build"] = dict(
        version=str(torch.__version__),
        cuda=torch.version.cuda,
        rocm=getattr(torch.version, "hip", None),
        architectures=(flags() or "").split() if torch.version.cuda else [],
    )
except Exception as error:
    found["error"] = " ".join((type(error).__name__ + ": " + str(error)).split())[:300]
    found["user_site"] = site.ENABLE_USER_SITE
    def note(problem):
        if isinstance(problem, PermissionError) and "__pycache__" not in problem.filename:
            found.setdefault("closed", problem.filename)
    wanted = [*filter(None, sys.path), *site.getsitepackages([sys.prefix])]
    for folder, _, names in (each for top in wanted for each in os.walk(top, onerror=note)):
        for name in names:
            try:
                os.close(os.open(os.path.join(folder, name), os.O_RDONLY | os.O_NONBLOCK))
            except OSError as problem:
                note(problem)
print("\\n{_MARK}" + json.dumps(found))
"""


class Unreadable(Refused):
    """The environment may well work, but only for a user that we do not run its code as."""

    def __init__(self, path: str, user: int, closed: str) -> None:
        super().__init__(
            f"PyTorch in {path} was not checked: the user {'nobody' if user == _NOBODY else user} cannot read "
            f"{closed}, and an environment's code never runs as root. Make the environment readable, or give it to "
            "the user who runs it."
        )


def find_interpreter(machine: Machine, path: str) -> str:
    """`path` is an interpreter, or the folder of a virtual or conda environment."""
    candidates = (path, f"{path}/bin/python", f"{path}/bin/python3")
    interpreter = next((each for each in candidates if os.path.isfile(machine.path(each))), None)
    if interpreter is None:
        raise Refused(f"{path} is neither a Python interpreter nor an environment with bin/python.")
    return interpreter


def inspect(machine: Machine, path: str, timeout: float, environment: Mapping[str, str] | None = None) -> Installation:
    interpreter = find_interpreter(machine, path)
    program = machine.path(interpreter)
    identity = unprivileged(program)
    identity["env"] = {**identity["env"], **(environment or {}), "CUDA_VISIBLE_DEVICES": ""}
    user = identity.get("user")
    try:
        done = subprocess.run(
            [str(program), "-B", "-c", _PROBE],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=timeout,
            cwd="/",
            check=False,
            # Away from root's terminal.
            start_new_session=True,
            **identity,
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"{interpreter} did not import torch within {timeout:g} s. Raise gpu_timeout.") from None
    except OSError as error:
        if user and isinstance(error, PermissionError) and os.access(program, os.X_OK):
            raise Unreadable(path, user, interpreter) from None
        raise Refused(f"{interpreter} cannot be run: {error.strerror}.") from None
    answer = next((line for line in done.stdout.splitlines() if line.startswith(_MARK)), None)
    if answer is None:
        if user and re.search("Permission denied|No module named 'encodings'", done.stderr):
            raise Unreadable(path, user, f"the files that {interpreter} starts with")
        said = done.stderr.strip().rpartition("\n")[2][:300]
        raise Refused(f"{interpreter} ended with {done.returncode} when asked to import torch. {said}".strip())
    found = json.loads(answer.removeprefix(_MARK))
    roots_own = machine.glob("/root/.local/lib/python*/site-packages/torch") if found.get("user_site") else []
    if user and (closed := found.get("closed") or next(iter(roots_own), None)):
        raise Unreadable(path, user, closed)
    build = Build(**{**found["build"], "architectures": tuple(found["build"].get("architectures", ()))})
    return Installation(interpreter, found["python_version"], found["machine"], build, found.get("error"))


def unprivileged(program: Path) -> dict[str, Any]:
    """As its owner or, if that is root, as nobody: root's interpreter may still import what a user can write."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ}
    environment["CUDA_VISIBLE_DEVICES"] = ""
    if os.geteuid() != 0:
        return {"env": environment}
    try:
        with reach("/", str(program)) as place:
            user = place.user or _NOBODY
    except Untrusted as error:  # Its link must not make a user's code run as somebody else.
        user = error.user or _NOBODY
    try:
        account = pwd.getpwuid(user)
        home, groups = account.pw_dir, [account.pw_gid, *os.getgrouplist(account.pw_name, account.pw_gid)]
    except KeyError:
        home, groups = "/nonexistent", []
    groups = list(filter(None, groups)) or [_NOBODY]
    return {"env": {**environment, "HOME": home}, "user": user, "group": groups[0], "extra_groups": groups}
