"""Lets nodes drain themselves one at a time, since Slurm starts its check on all of them at the same moment."""

from __future__ import annotations

import random
import time
from collections.abc import Callable

from .._drain.system.slurm import Slurm
from .model import why_over_budget

# No two reservations have one name, so this is a lock on the cluster. It ends in a minute if its holder is killed.
_LOCK, _MINUTES = "gpufleet.check", "1"


def within_budget(slurm: Slurm, name: str, share: object, deadline: float, take_out: Callable[[], None]) -> str | None:
    """Counts the nodes and takes this one out with no other in between. Otherwise it says why the node stays in."""
    if why := why_over_budget(slurm.show_all(), share):
        return why
    pause = 0.2
    while (asked := slurm.reserve(_LOCK, name, _MINUTES)).rc and "Duplicate" in asked.stderr:
        if time.monotonic() + pause > deadline:
            return "other nodes were counting the budget for as long as this check could wait"
        time.sleep(random.uniform(0, pause))
        pause = min(pause * 2, 3)
    # A Slurm that makes no reservations at all must not keep every sick node in service.
    try:
        if not (why := why_over_budget(slurm.show_all(), share)):
            take_out()
        return why
    finally:
        if not asked.rc:
            slurm.unreserve(_LOCK)
