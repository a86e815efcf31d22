"""What the parts above the driver have in common: how their packages change, and what that may not touch."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Difference, Plan, Step
from ..._host.model.versions import numeric
from ..._packages.model import PackageChange, PackageRequest
from .rules import Foundation, foundation_of

_KERNEL = re.compile(r"linux-image-(unsigned-)?\d|kernel([\d.]*|-core|-64k-core)$")
_ABSENT = "not installed"
_RELEASE = "Release them with `apt-mark unhold` or `dnf versionlock delete`."


class IdleStep(Step):
    """It takes something away that a job may be using."""


@dataclass(frozen=True)
class Transact:
    request: PackageRequest = field(hash=False)
    # It replaces or removes something that is installed.
    replaces: bool = False


@dataclass(frozen=True)
class Pin:
    """Pin the part's installed packages, and these others for the day that somebody installs them."""

    others: Mapping[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class RestorePin:
    # Empty removes it.
    pin: Mapping[str, str] = field(default_factory=dict, hash=False)


def required_foundation(host: Host, coming: Plan, variable: str) -> Foundation:
    if (foundation := foundation_of(host, coming)) is None:
        raise Refused(f"{variable} needs a driver to suit, and the host has none. Set gpu_driver_version.")
    return foundation


def versions_of(packages: Iterable[Package]) -> dict[str, str]:
    return {package.name: package.version for package in packages}


def is_pinned(packages: Iterable[Package], pin: Mapping[str, str]) -> bool:
    return all(pin.get(package.name) == package.version for package in packages)


def newest(versions: Iterable[str]) -> str | None:
    return max(versions, key=numeric, default=None)


def begins_with(version: str, start: str) -> bool:
    """A package's version 1:4.6.1-2 begins with 4.6 and with 4.6.1-2, and 4.60 does not."""
    return re.match(rf"(\d+:)?{re.escape(start)}(?![\d:])", version) is not None


def review(
    aim: str, changes: Sequence[PackageChange], installed: Mapping[str, Package], owns: Callable[[str], object]
) -> None:
    """Refuses a simulated transaction that goes beyond the part. `installed` has the part's own packages."""
    sides = (Package(each.name, version) for each in changes for version in (each.before, each.after) if version)
    if driver := sorted({each.name for each in sides if each.is_versioned or each.is_follower or each.is_daemon}):
        raise Refused(f"To {aim}, the package manager would change the driver: {listed(driver)}.")
    if any(each.after and _KERNEL.match(each.name) for each in changes):
        raise Refused(f"To {aim}, the package manager would install another kernel. Upgrade the kernel first.")
    others = [each for each in changes if not owns(each.name)]
    if removed := [each.name for each in others if each.after is None]:
        raise Refused(f"To {aim}, {listed(removed)} would have to go. If that is acceptable, remove them first.")
    if forced := [each.name for each in others if each.forced]:
        raise Refused(f"To {aim}, other packages would be downgraded or moved though held: {listed(forced)}.")
    if held := [each.name for each in changes if each.name in installed and installed[each.name].held]:
        raise Refused(f"To {aim}, {listed(held)} would have to move, though held. {_RELEASE}")


def plan_transaction(step: Step, changes: Sequence[PackageChange], host: Host) -> Plan:
    """A package that is only added takes nothing from a job."""
    differences = tuple(Difference(each.name, each.before or _ABSENT, each.after or _ABSENT) for each in changes)
    return Plan(differences=differences) + (when_idle(step, host) if replaces(changes) else Plan((step,)))


def replaces(changes: Sequence[PackageChange]) -> bool:
    return any(change.before not in (None, change.after) for change in changes)


def when_idle(step: Step, host: Host) -> Plan:
    """The step as one that needs the host drained, and without a job."""
    busy = host.busy_reasons()
    interrupting = IdleStep(step.resource, step.target, step.summary, "host", step.action)
    return Plan(
        (interrupting,), deferrals=(f"It takes an idle host to {step.summary}: {'; '.join(busy)}.",) * bool(busy)
    )
