"""An audit's part in the snapshots: it asks each host for one, and saves them once all have answered."""

from __future__ import annotations

import json
from collections.abc import Iterable
from datetime import datetime, timezone

from ...module_utils._host.model.errors import GpufleetError, Refused
from ...module_utils._variables import value_of
from .._link import Link
from .._rollout.ledger import Ledger

# All that a snapshot takes from the inventory, so that a mistake in any other variable does not bear on it.
SNAPSHOT_VARIABLES = ("backend", "timeout", "pytorch_environments", "slurm_gres_conf", "monitor_textfile_dir")


def ask_for_snapshot(link: Link, ledger: Ledger, folder: str) -> list[str]:
    """Returns the warnings. `link.declared` has only the variables above."""
    for name in link.declared:
        try:
            value_of(link.declared, name)
        except Refused:
            link.declared = {other: value for other, value in link.declared.items() if other != name}
    try:
        reply = link.call("snapshot")
    except GpufleetError as error:
        reply = {"msg": str(error)}
    if "snapshot" not in reply:
        return [f"No snapshot was taken, and an earlier one stays. {reply['msg']}"]
    taken = {"folder": folder, "snapshot": json.loads(reply["snapshot"]), "boot_id": reply["boot_id"]}
    ledger.write(taken, "snapshot", link.name)
    return []


def save_taken(ledger: Ledger, names: Iterable[str], *, check_mode: bool) -> list[str]:
    """Returns lines to show."""
    if not (taken := {name: each for name in names if (each := ledger.read("snapshot", name))}):
        return []
    from .files import save_snapshots  # It brings in all the planners, which other audits need not wait for.

    return save_snapshots(taken, datetime.now(timezone.utc).date(), check_mode=check_mode)
