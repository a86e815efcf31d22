"""Judges a simulated transaction. Package managers exit with 0 after installing something else than was meant."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ...._host.model.errors import Refused
from ...._host.model.gpu import listed
from ...._host.model.packages import Package
from ...._packages.model import PackageChange, PackageRequest, Target

_KERNEL = re.compile(r"linux-image-(unsigned-)?\d|kernel([\d.]*|-core|-64k-core)$")


def review(request: PackageRequest, changes: Sequence[PackageChange], target: Target | None) -> None:
    aim = f"Installing driver {target.version}" if target else "Removing the driver"
    if target:
        arriving = (Package(change.name, change.after) for change in changes if change.after)
        strays = [
            each for each in arriving if each.is_versioned and not each.is_tool and each.upstream != target.version
        ]
        if strays:
            named = listed(f"{package.name} {package.upstream}" for package in strays)
            raise Refused(f"{aim} would bring in packages of another version: {named}. Ask for that version instead.")
    others = [change for change in changes if not _is_the_drivers(change) and change.name not in request.remove]
    if removed := [change.name for change in others if change.after is None and not _is_replaced(change, changes)]:
        raise Refused(f"{aim} would also remove {listed(removed)}. If that is acceptable, remove them first.")
    if forced := [change.name for change in others if change.forced]:
        raise Refused(f"{aim} would downgrade or move held packages that are not the driver's: {listed(forced)}.")
    if any(change.after and _KERNEL.match(change.name) for change in changes):
        raise Refused(f"{aim} would install another kernel. Upgrade the kernel yourself first, and boot it.")


def _is_the_drivers(change: PackageChange) -> bool:
    sides = (Package(change.name, version) for version in (change.before, change.after) if version)
    return any(package.is_versioned or package.is_follower for package in sides)


def _is_replaced(removal: PackageChange, changes: Sequence[PackageChange]) -> bool:
    """dnf drops the oldest version of a package such as kernel-devel when it adds one too many."""
    return any(change.name == removal.name and change.after for change in changes)
