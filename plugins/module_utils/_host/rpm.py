"""What RPM has installed and what dnf's versionlock plugin keeps, read without running dnf."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase

from .machine import Machine
from .model.packages import DAEMON, NAME_PARTS, Installed, Package, matcher
from .recording import recorded

LOCK_SETTINGS = "/etc/dnf/plugins/versionlock.conf"
NAME_GLOBS = (
    *(f"*{part}*" for part in NAME_PARTS),
    "kernel*",
    "dkms",
    "epel-release",
    "gcc-c++",
    "nvlsm",
    "infiniband-diags",
)
_EXACT_LOCK = re.compile(r"([\w.+-]+)-(\d+:[\w.]+-[\w.]+)\.\*")
_LOCK_COMMENT = "# Managed by gpufleet.nvidia, format 1. To move the NVIDIA driver, change gpu_driver_version."


def read_installed(machine: Machine) -> Installed:
    packages = sorted(named(machine, NAME_GLOBS), key=lambda package: (package.name, package.version))
    return Installed(tuple(packages), parse_locks(machine.read(lock_file(machine)) or ""))


def named(machine: Machine, globs: Sequence[str]) -> tuple[Package, ...]:
    """rpm reads every header to match a glob, so one listing of all serves each who asks."""
    is_wanted = matcher(globs)
    return tuple(each for each in query(machine, "--all") if is_wanted(each.base_name))


def query(machine: Machine, *what: str) -> tuple[Package, ...]:
    fields = r"%{NAME} %{EPOCHNUM}:%{VERSION}-%{RELEASE} %{ARCH}\n"
    listing = machine.ask("rpm", "--query", "--nodigest", "--nosignature", "--queryformat", fields, *what).check()
    return tuple(to_package(*line.split()) for line in listing.stdout.splitlines())


def parse_locks(text: str) -> dict[str, str]:
    """Locks add up, so a second or a looser lock on a driver package means that nothing is pinned."""
    locks = [_EXACT_LOCK.fullmatch(line) for line in set(text.splitlines()) if _is_driver_lock(line)]
    pin = {lock[1]: lock[2] for lock in locks if lock}
    return pin if len(pin) == len(locks) else {}


def to_package(name: str, version: str, architecture: str, repository: str = "") -> Package:
    return Package(name + (".i686" if architecture == "i686" else ""), version, repository=repository)


def can_lock(machine: Machine) -> bool:
    return machine.exists(LOCK_SETTINGS)


@recorded("locks_disabled")
def locks_are_disabled(machine: Machine) -> bool:
    return bool(re.search(r"^enabled\s*=\s*(0|false|no|off)", machine.read(LOCK_SETTINGS) or "", re.M | re.I))


def lock_file(machine: Machine) -> str:
    named = re.search(r"^locklist\s*=\s*(/\S+)", machine.read(LOCK_SETTINGS) or "", re.M)
    return named[1] if named else "/etc/dnf/plugins/versionlock.list"


def is_locked(package: Package, locks: Sequence[str]) -> bool:
    """Whether one of these locks, which are globs, has it at the version that is installed."""
    name, (epoch, _colon, rest) = package.base_name, package.version.partition(":")
    spellings = (f"{name}-{epoch}:{rest}", f"{name}-{rest}", f"{epoch}:{name}-{rest}", f"{name}-{package.upstream}")
    return any(fnmatchcase(each, lock.removesuffix(".*")) for lock in locks for each in spellings)


def render_locks(present: str, pin: Mapping[str, str]) -> str:
    """The lock list with this pin in place of every lock on a driver package. Other lines stay."""
    lines = present.removesuffix("\n").split("\n") if present else []
    kept = [line for line in lines if line.rstrip("\r") != _LOCK_COMMENT and not _is_driver_lock(line)]
    ours = [_LOCK_COMMENT, *(f"{name}-{version}.*" for name, version in sorted(pin.items()))] if pin else []
    return "".join(f"{line}\n" for line in kept + ours)


def _is_driver_lock(line: str) -> bool:
    has_driver_version = re.search(r"[-:*][4-9]\d\d[.*]", line) is not None
    return (
        bool(has_driver_version or DAEMON.match(line))
        and not line.startswith(("#", "!"))
        and any(part in line for part in NAME_PARTS)
    )
