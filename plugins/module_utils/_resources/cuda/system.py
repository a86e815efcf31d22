"""Reads a host's toolkits, and sets the link to one."""

from __future__ import annotations

import posixpath
import re

from ..._host.distribution import read_distribution, read_packages
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.recording import recorded
from .model import GLOBS, LINK, PROFILE, SetLink, Toolkits, folder_of, is_shared, release_of

_ALTERNATIVE = "/etc/alternatives/cuda"
# dpkg's and chkconfig's. The first line is the mode, and each choice has a line.
_RECORDS = ("/var/lib/dpkg/alternatives/cuda", "/var/lib/alternatives/cuda")


@recorded("cuda")
def read_toolkits(machine: Machine) -> Toolkits:
    packages = read_packages(machine, read_distribution(machine), GLOBS)
    compilers = (re.fullmatch(rf"{LINK}-(\d+\.\d+)/bin/nvcc", path) for path in machine.glob(f"{LINK}-*/bin/nvcc"))
    return Toolkits(
        packages=tuple(each for each in packages if release_of(each.name) or is_shared(each.name)),
        with_nvcc=tuple(found[1] for found in compilers if found),
        link=_target(machine),
        is_link_set=machine.link(LINK) == _ALTERNATIVE and _record(machine)[:1] == ["manual"],
        is_folder=machine.exists(LINK) and machine.link(LINK) is None,
        profile=machine.read(PROFILE),
        compat=_compat(machine),
    )


def set_link(machine: Machine, action: SetLink) -> None:
    if action.folder not in _record(machine):
        machine.run(["update-alternatives", "--install", LINK, "cuda", action.folder, "1"]).check()
    if not action.stays:
        machine.run(["update-alternatives", "--auto", "cuda"]).check()
    if action.stays or _target(machine) != action.folder:
        machine.run(["update-alternatives", "--set", "cuda", action.folder]).check()
    # The packages name the link in /etc/ld.so.conf.d.
    machine.run(["ldconfig"]).check()


def drop_link(machine: Machine, folder: str) -> None:
    machine.run(["update-alternatives", "--remove", "cuda", folder]).check()
    machine.run(["ldconfig"]).check()


def require_nvcc(machine: Machine, release: str) -> None:
    """As a new login finds it. Root runs none that another user could have replaced."""
    if not machine.is_sealed(f"{folder_of(release)}/bin/nvcc"):
        return
    done = machine.run(["sh", "-c", f". {PROFILE} && nvcc --version"], environment={"PATH": "/usr/bin:/bin"})
    if f"release {release}," not in done.stdout:
        said = " ".join((done.stdout + done.stderr).split())[-300:]
        raise GpufleetError(f"CUDA {release} is set up, but `nvcc --version` does not show it: {said}")


def _compat(machine: Machine) -> dict[str, str]:
    settings = "\n".join(machine.read(path) or "" for path in machine.glob("/etc/ld.so.conf.d/*.conf"))
    folders = re.findall(rf"^[ \t]*({LINK}[\d.-]*/compat)/?\s*$", settings, re.M)
    libraries = (path for folder in folders for path in machine.glob(f"{folder}/libcuda.so.*.*"))
    return {posixpath.dirname(path): path.rpartition(".so.")[2] for path in libraries}


def _target(machine: Machine) -> str | None:
    target = machine.link(LINK)
    target = machine.link(target) if target == _ALTERNATIVE else target
    return target and posixpath.normpath(posixpath.join(posixpath.dirname(LINK), target))


def _record(machine: Machine) -> list[str]:
    return next(filter(None, map(machine.read, _RECORDS)), "").splitlines()
