"""Asks a Python environment about its PyTorch. No GPU is opened."""

from __future__ import annotations

import json
import os
import pwd
import subprocess
from pathlib import Path
from typing import Any

from ...._host.machine import Machine
from ...._host.model.errors import Refused
from ..model.pytorch import Build, Installation

_MARK = "gpufleet-pytorch:"
# get_arch_list() is empty in most releases when no GPU is usable, which is just when the answer is needed.
_PROBE = f"""
import json, platform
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
print("\\n{_MARK}" + json.dumps(found))
"""


def inspect(machine: Machine, path: str, timeout: float) -> Installation:
    """`path` is an interpreter, or the folder of a virtual or conda environment."""
    candidates = (path, f"{path}/bin/python", f"{path}/bin/python3")
    interpreter = next((each for each in candidates if os.path.isfile(machine.path(each))), None)
    if interpreter is None:
        raise Refused(f"{path} is neither a Python interpreter nor an environment with bin/python.")
    program = machine.path(interpreter)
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
            **_identity(program),
        )
    except subprocess.TimeoutExpired:
        raise Refused(f"{interpreter} did not import torch within {timeout:g} s. Raise gpu_timeout.") from None
    except OSError as error:
        raise Refused(f"{interpreter} cannot be run: {error.strerror}.") from None
    answer = next((line for line in done.stdout.splitlines() if line.startswith(_MARK)), None)
    if answer is None:
        said = done.stderr.strip().rpartition("\n")[2][:300]
        raise Refused(f"{interpreter} ended with {done.returncode} when asked to import torch. {said}".strip())
    found = json.loads(answer.removeprefix(_MARK))
    build = Build(**{**found["build"], "architectures": tuple(found["build"].get("architectures", ()))})
    return Installation(interpreter, found["python_version"], found["machine"], build, found.get("error"))


def _identity(program: Path) -> dict[str, Any]:
    """An environment runs its owner's code, so it runs as its owner and never gains root from us."""
    environment = {name: os.environ[name] for name in ("PATH", "HOME", "LD_LIBRARY_PATH") if name in os.environ}
    environment["CUDA_VISIBLE_DEVICES"] = ""
    routes = (program, program.parent.resolve() / program.name, program.resolve())
    owners = (part.lstat() for route in routes for part in (route, *route.parents))
    owner = next((status for status in owners if status.st_uid), None)
    if os.geteuid() != 0 or owner is None:
        return {"env": environment}
    try:
        account = pwd.getpwuid(owner.st_uid)
        home, group, groups = account.pw_dir, account.pw_gid, os.getgrouplist(account.pw_name, account.pw_gid)
    except KeyError:
        home, group, groups = "/nonexistent", owner.st_gid, []
    return {"env": {**environment, "HOME": home}, "user": owner.st_uid, "group": group, "extra_groups": groups}
