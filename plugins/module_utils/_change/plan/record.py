"""The record of a change to a host, and the request that would undo the change.

before    the driver, ECC modes, GPUs and boot record as they were. A retry keeps the first.
touched   what the change is about: under "host" the driver, and under a PCI address "ecc", "mig" and settings
outdated  the parts of the boot record that the change has yet to replace
keep      what the request does not name, as it was in the boot `kept_in`
steps     all that was done. Those of the latest run start at `attempt`.
reboots   for each, the boot that it ended, whether for a rollback, and the keys of what it has not been seen to do
run       names the run that has the host
drains    that run's plan began with a drain
failed    a run has failed on it
sound     the latest run left the host healthy, and only a reboot is outstanding
deadline  when to stop waiting for jobs, in seconds since 1970
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._resources.boot.plan.saved import Saved, saved_host
from ..._resources.boot.plan.steps import Parts, managed_parts, unsettled_parts, without
from ..._resources.driver.model.wanted import SOURCES
from ..._resources.settings.model import DEFAULT, SETTINGS
from ..._resources.settings.plan import LockedClocks
from ..model import Request

Change = dict[str, Any]
# Steps of these leave the GPUs and the driver as they were.
_HARMLESS = ("boot_restore", "service", "drain", "verify", "environment", "cdi", "slurm")


def disturbs(resources: Iterable[str]) -> bool:
    return any(resource not in _HARMLESS for resource in resources)


def has_disturbed(change: Mapping[str, Any]) -> bool:
    return bool(change["reboots"]) or disturbs(step["resource"] for step in change["steps"])


def is_unfinished(change: Mapping[str, Any] | None) -> bool:
    return change is not None and not change.get("sound") and bool(change.get("failed") or has_disturbed(change))


def owes_restore(change: Mapping[str, Any], host: Host) -> bool:
    """Our reboot has wiped what is in `keep`, and it has not been put back."""
    return any(reboot["boot_id"] == change.get("kept_in") != host.boot_id for reboot in change["reboots"])


def is_superseded(change: Mapping[str, Any], plan: Plan) -> bool:
    """The reboot that it waited for is past, and another change has come. A rollback must not undo both."""
    waiting = any(reboot.staged for reboot in plan.reboots)
    another = any(step.resource in ("driver", "ecc") and step.interrupts == "host" for step in plan.steps)
    return bool(change.get("sound")) and another and not waiting


def latest_steps(change: Mapping[str, Any] | None) -> list[dict[str, str]]:
    return list(change["steps"][change["attempt"] :]) if change else []


def new_change(host: Host, locked: LockedClocks, boot_record: Saved) -> Change:
    driver = host.driver
    before = {
        "driver": {"version": driver.loaded or driver.on_disk, "source": driver.source, "module": driver.kernel_module},
        "ecc": {gpu.pci_address: gpu.ecc.current for gpu in host.gpus},
        "gpus": saved_host(host, locked),
        "boot": boot_record,
    }
    return {"before": before, "touched": {}, "outdated": {}, "keep": {}, "steps": [], "attempt": 0, "reboots": []}


def updated(change: Change, host: Host, request: Request, plan: Plan, locked: LockedClocks) -> Change:
    """Add what the host shows now. A silent driver shows nothing, and must not wipe what an earlier look saw."""
    change = dict(change)
    if host.answers or not change["outdated"]:
        change["outdated"] = unsettled_parts(host, request.layout, request.settings, locked)
    if host.answers and not owes_restore(change, host):
        unnamed = without(saved_host(host, locked), managed_parts(host, request.layout, request.settings))
        change.update(keep=unnamed, kept_in=host.boot_id)
    targets = {(step.resource, step.target) for step in plan.steps}
    change["touched"] = _union(
        change["touched"],
        change["outdated"],
        {gpu.pci_address: ["ecc"] for gpu in host.gpus if ("ecc", gpu.label) in targets},
        {"host": ["driver"]} if any(step.resource == "driver" for step in plan.steps) else {},
    )
    return change


def rollback_options(change: Mapping[str, Any] | None) -> dict[str, Any]:
    """The wanted state that undoes a change, as options of a request. What it did not touch is left alone."""
    wanted: dict[str, Any] = {"driver": _driver_before(change), "ecc_enabled": None, "ecc_gpus": None}
    if change is None:
        return {**wanted, "mig_layout": [], "settings": []}
    before = change["before"]
    modes = {address: before["ecc"].get(address) for address, parts in change["touched"].items() if "ecc" in parts}
    modes = {address: mode for address, mode in modes.items() if mode is not None}
    if len(set(modes.values())) > 1:
        raise Refused("The last change turned ECC on for some GPUs and off for others. Set gpu_ecc_enabled for each.")
    if modes:
        wanted.update(ecc_enabled=any(modes.values()), ecc_gpus=sorted(modes))
    # What was restored at boot is asked for too: a driver that failed to load has cost the host that as well.
    recorded = {
        address: [*entry.get("settings", {}), *(["mig"] if "mig" in entry else [])]
        for address, entry in before["boot"].items()
    }
    layout, settings = [], []
    for address, parts in _union(change["touched"], recorded).items():
        if gpu := before["gpus"].get(address):
            values = {"locked_clocks": DEFAULT, **gpu["settings"]}
            if "mig" in parts:
                layout.append({"gpus": [address], **gpu.get("mig", {"enabled": False})})
            if chosen := {name: values[name] for name in SETTINGS if name in parts and name in values}:
                settings.append({"gpus": [address], **chosen})
    return {**wanted, "mig_layout": layout, "settings": settings}


def _driver_before(change: Mapping[str, Any] | None) -> dict[str, Any]:
    wanted: dict[str, Any] = dict.fromkeys(("version", "state", "source", "kernel_module", "module_options"))
    if change is None or "host" not in change["touched"]:
        return wanted
    driver = change["before"]["driver"]
    if driver["version"] is None:
        return {**wanted, "state": "absent"}
    source = driver["source"] if driver["source"] in SOURCES else None
    earlier = {"version": driver["version"], "source": source, "kernel_module": driver["module"]}
    if source not in (None, "nvidia"):
        earlier["repository_url"] = None  # A mirror is of NVIDIA's repository.
    return {**wanted, **earlier, "allow_downgrade": True}


def _union(*all_parts: Parts) -> Parts:
    keys = sorted({key for parts in all_parts for key in parts})
    return {key: sorted({name for parts in all_parts for name in parts.get(key, [])}) for key in keys}
