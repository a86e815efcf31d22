"""How a host ends a run."""

from __future__ import annotations

import enum


class Status(str, enum.Enum):
    """Worst first. Each value is the word in the report, and equals its member after a trip through JSON."""

    FAILED = "failed"
    UNREACHABLE = "unreachable"
    UNHEALTHY = "unhealthy"
    REFUSED = "refused"
    DEFERRED = "deferred"
    UNKNOWN = "unknown"
    NOT_STARTED = "not_started"
    HELD = "held"
    REBOOT_REQUIRED = "reboot_required"
    WOULD_CHANGE = "would_change"
    CHANGED = "changed"
    OK = "ok"
    SKIPPED = "skipped"

    def __str__(self) -> str:
        return str(self.value)
