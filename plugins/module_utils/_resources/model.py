"""A host's state before a change, as its record keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

# Each resource's keys, as its `snapshot` gave them. Only that resource knows their shape.
State = Mapping[str, Any]


@dataclass(frozen=True)
class Snapshot:
    """That state, and the parts of it that are to come back: by PCI address, or under "host"."""

    before: State = field(default_factory=dict)
    touched: Mapping[str, list[str]] = field(default_factory=dict)

    def has(self, part: str) -> bool:
        return part in self.touched.get("host", ())
