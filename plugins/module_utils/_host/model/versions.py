"""Driver versions. They stay text, since leading zeros count, and are compared as numbers."""

from __future__ import annotations

import re
from collections.abc import Iterable

_VERSION = re.compile(r"[1-9][0-9]{2}\.[0-9]{2,3}(\.[0-9]{2})?")


def is_version(text: str) -> bool:
    """580.178.04 or 550.67."""
    return _VERSION.fullmatch(text) is not None


def branch_of(version: str) -> int:
    return int(version.partition(".")[0])


def numeric(text: str) -> tuple[int, ...]:
    """A sort key for versions, package revisions and kernel releases."""
    return tuple(int(number) for number in re.findall(r"[0-9]+", text))


def in_order(versions: Iterable[str]) -> list[str]:
    return sorted(set(versions), key=numeric)


def upstream_of(package_version: str) -> str:
    """580.178.04 for 3:580.178.04-1.el9."""
    return package_version.rpartition(":")[2].partition("-")[0]
