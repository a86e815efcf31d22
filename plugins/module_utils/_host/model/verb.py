"""What a run is for."""

from __future__ import annotations

import enum


class Verb(str, enum.Enum):
    """The value of a playbook's verb is the title of its report."""

    SETUP = "setup"
    ROLLBACK = "rollback"
    MAINTAIN = "maintain"
    REPAIR = "repair"
    AUDIT = "audit"
    BENCHMARK = "benchmark"
    ACCEPT = "acceptance"
    # A setup on a host without GPUs, for machines that will have them.
    IMAGE = "image"
    # A public module or a role, in the operator's own play.
    ALONE = "role"
    # The gpu_drain role, as it ends the operator's drain.
    RESUME = "resume"

    def __str__(self) -> str:
        return str(self.value)

    @property
    def is_upkeep(self) -> bool:
        """It leaves the declared state to a setup."""
        return self in (Verb.MAINTAIN, Verb.REPAIR)

    @property
    def changes_hosts(self) -> bool:
        return self.is_upkeep or self in (Verb.SETUP, Verb.ROLLBACK)
