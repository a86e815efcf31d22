"""What a host is, beside its health."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

from .._drain.system.record import load_record
from .._engine.lifecycle.claims import read_claims
from .._engine.lifecycle.hold_file import load_holds
from .._engine.records import load_change
from .._host import store
from .._host.kernels import next_release, running_release
from .._host.machine import Machine
from .._host.model.gpu import listed
from .._host.model.host import Host
from .._host.model.summary import summarize
from .._resources.boot.plan.steps import unsettled_parts
from .._resources.mig.model import mig_entry
from .._resources.mig.owners import other_mig_owners
from .._resources.settings.model import settings_entry
from .._resources.updates.owed import owed_reboots
from .._saved.state import why_not_restorable


def read_status(machine: Machine, host: Host) -> dict[str, Any]:
    change, hold, driver = load_change(machine), next(iter(load_holds(machine)), None), host.driver
    return {
        "driver": {name: getattr(driver, name) for name in ("status", "loaded", "on_disk", "pinned", "error")},
        "kernel": {"running": running_release(machine), "next": next_release(machine)},
        "gpus": summarize(host)["gpus"],
        "drift": list(_drift(machine, host)),
        "reboot_owed": [reboot.reason for reboot in owed_reboots(machine, host)],
        "hold": hold and asdict(hold),
        "claims": [{**asdict(claim), "kind": claim.kind.value} for claim in read_claims(machine)],
        "drained": load_record(machine) is not None,
        "change": change and ("unfinished" if change.is_unfinished else "open"),
    }


def _drift(machine: Machine, host: Host) -> Iterator[str]:
    """From what the host itself has on record. Only an audit knows the inventory."""
    driver = host.driver
    if driver.pinned and driver.library not in (None, driver.pinned):
        yield f"The driver is {driver.library}, and its pin is {driver.pinned}."
    saved = store.load_saved(machine) if host.answers else {}
    locked, owned = (
        store.load_clocks(machine, host.boot_id),
        saved and other_mig_owners(machine, ignore_gpu_operator=True),
    )
    for address, entry in saved.items():
        if problem := why_not_restorable(host, address, entry):
            yield problem
            continue
        layout = (mig_entry(address, entry["mig"]),) if entry.get("mig") and not owned else ()
        parts = unsettled_parts(host, layout, [settings_entry(address, entry.get("settings", {}))], locked)
        if parts:
            yield f"{host.gpu_at(address).label} differs from its record in {listed(parts[address])}."
