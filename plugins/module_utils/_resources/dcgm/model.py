"""DCGM as observed, and the names of its packages."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from ..._host.model.packages import Package

# Version 3 is one package, which has the plugins for every CUDA up to 12. The two versions conflict.
THIRD, FOURTH = "datacenter-gpu-manager", "datacenter-gpu-manager-4"
CORE, PROPRIETARY = f"{FOURTH}-core", f"{FOURTH}-proprietary"
GLOBS = (THIRD, f"{FOURTH}-*", f"python3-{FOURTH}", "dcgmi", "libdcgm*", "nv-hostengine")
_MEMBER = re.compile(rf"{THIRD}|{FOURTH}-.+|python3-{FOURTH}|dcgmi|libdcgm.*|nv-hostengine")
_LAST_CUDA_OF_THIRD = 12


@dataclass(frozen=True)
class Installation:
    packages: tuple[Package, ...] = ()
    is_enabled: bool = False
    is_active: bool = False
    is_masked: bool = False

    @property
    def leader(self) -> Package | None:
        return next((each for each in self.packages if each.name in (CORE, THIRD)), None)


@dataclass(frozen=True)
class SetService:
    enabled: bool
    active: bool


def is_member(name: str) -> bool:
    return _MEMBER.fullmatch(name) is not None


def plugins_for(major: int) -> str:
    return f"{FOURTH}-cuda{major}"


def lacking_plugins(names: Iterable[str], majors: Iterable[int]) -> list[int]:
    """The versions of CUDA, of these, that a set of packages has no plugins for."""
    present = set(names)
    if THIRD in present:
        return sorted(major for major in majors if major > _LAST_CUDA_OF_THIRD)
    return sorted(major for major in majors if plugins_for(major) not in present)
