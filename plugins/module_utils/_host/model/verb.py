"""What a run is for."""

from __future__ import annotations

import enum


class Verb(str, enum.Enum):
    """Each value is the title of its run's report."""

    SETUP = "setup"
    ROLLBACK = "rollback"
    MAINTAIN = "maintain"
    REPAIR = "repair"
    AUDIT = "audit"
    BENCHMARK = "benchmark"
    ACCEPT = "acceptance"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def is_upkeep(self) -> bool:
        """It leaves the declared state to a setup."""
        return self in (Verb.MAINTAIN, Verb.REPAIR)

    @property
    def changes_hosts(self) -> bool:
        return self.is_upkeep or self in (Verb.SETUP, Verb.ROLLBACK)
