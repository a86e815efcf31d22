"""A host's state before a change, as its record keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from .._saved.state import SavedGpu


class DriverBefore(TypedDict, total=False):
    """An older record has only the first three."""

    version: str | None
    source: str | None
    module: str | None
    worked: bool
    options: dict[str, str]
    # The packages that were held, if it had no pin.
    unpinned: list[str] | None


class State(TypedDict, total=False):
    """Each resource's `snapshot` gives its own keys."""

    driver: DriverBefore
    # The release of the kernel that ran. An older record lacks it.
    kernel: str
    toolkit: str | None
    # By PCI address.
    ecc: dict[str, bool | None]
    # What the GPUs had, and what was to be restored at boot.
    gpus: dict[str, SavedGpu]
    boot: dict[str, SavedGpu]


@dataclass(frozen=True)
class Snapshot:
    """That state, and the parts of it that are to come back: by PCI address, or under "host"."""

    before: State = field(default_factory=State)
    touched: Mapping[str, list[str]] = field(default_factory=dict)

    def has(self, part: str) -> bool:
        return part in self.touched.get("host", ())
