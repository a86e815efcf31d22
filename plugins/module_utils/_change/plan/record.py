"""The record of a change to a host.

before    each resource's snapshot. A retry keeps the first, and so does a later run for the parts that were touched.
boot_id   the boot in which it began
times     when it began or, for a rollback of several changes, when each of them did
figures   the benchmark gate's medians from before it, by workload
gpudirect how the RDMA cards could reach the GPUs' memory before it, if they could
touched   what the change is about: under "host" the driver and toolkit, and by PCI address "ecc", "mig" and settings
outdated  the parts of the boot record that the change has yet to replace
keep      the layout and settings as they were in the boot `kept_in`
unkept    one run has failed to put `keep` back, so the next that fails gives up on it
steps     all that was done. Those of the latest run start at `attempt`.
acting    a resource was at work, and its steps are not yet among them
reboots   for each, the boot that it ended, its kind of run, and the keys of what it has not been seen to do
tags      the resources that its runs were about
run       names the run that has the host. Those that it took the host from are `ousted`.
turn      how far that run has come, so that it can go on after its connection drops
repair    a repair has it. While it is `resetting`, the GPUs may have lost what is in `keep`.
repaired  it began as a repair, and another kind of run has taken it over
failed    a run has failed on it
finished  it was closed, and only a rollback has opened it since
undone    its latest run was a rollback of all of it
sound     the latest run left the host healthy, and only a reboot or a job is in the way of the rest
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..._host.model.catalogue import model_of
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._resources.boot.plan.parts import Parts, parts_of, pending_modes, union, without
from ..._resources.boot.plan.saved import saved_host
from ..._resources.boot.plan.steps import unsettled_parts
from ..._resources.mig.model import Layout
from ..._resources.settings.model import SettingsEntry
from ..._resources.settings.plan import LockedClocks

Change = dict[str, Any]
# Steps of these leave the GPUs and the driver as they were.
_HARMLESS = (
    *("boot_restore", "service", "drain", "verify", "rollback", "tasks", "environment", "cdi", "slurm"),
    *("hold", "evidence", "monitor"),
)


def disturbs(resources: Iterable[str]) -> bool:
    return any(resource not in _HARMLESS for resource in resources)


def has_disturbed(change: Mapping[str, Any]) -> bool:
    return bool(change["reboots"] or change.get("acting")) or disturbs(step["resource"] for step in change["steps"])


def began_in(change: Mapping[str, Any]) -> object:
    return change.get("boot_id", change.get("kept_in"))


def has_taken_effect(change: Mapping[str, Any], host: Host) -> bool:
    """An ECC mode that is only staged has not."""
    at_once = disturbs(step["resource"] for step in change["steps"] if step["resource"] != "ecc")
    return at_once or bool(change.get("acting")) or (has_disturbed(change) and began_in(change) != host.boot_id)


def is_unfinished(change: Mapping[str, Any] | None) -> bool:
    return change is not None and not change.get("sound") and bool(change.get("failed") or has_disturbed(change))


def has_way_back(change: Mapping[str, Any]) -> bool:
    """The change is about the driver, and the one before it worked."""
    before = change["before"]["driver"]
    return "driver" in change["touched"].get("host", ()) and bool(before["version"]) and before.get("worked", True)


def owes_restore(change: Mapping[str, Any], host: Host) -> bool:
    """Our reboot or reset has wiped what is in `keep`, and it has not been put back."""
    has_rebooted = any(reboot["boot_id"] == change.get("kept_in") != host.boot_id for reboot in change["reboots"])
    return has_rebooted or bool(change.get("resetting"))


def lacks_layout(change: Mapping[str, Any], host: Host) -> bool:
    """A GPU has neither the instances that it had nor those that it is to have."""
    for gpu in (each for each in host.gpus if not each.instances):
        seen = (change["before"]["gpus"], change["keep"])
        had = any(each.get(gpu.pci_address, {}).get("mig", {}).get("instances") for each in seen)
        owed = owes_restore(change, host) or "mig" in change["outdated"].get(gpu.pci_address, ())
        if (had and owed) or (gpu.mig.current and not gpu.mig.pending):
            return True
    return False


def is_superseded(change: Mapping[str, Any], plan: Plan) -> bool:
    """The reboot that it waited for is past, and another change has come. A rollback must not undo both."""
    waiting = any(reboot.staged for reboot in plan.reboots)
    another = any(step.resource in ("driver", "ecc") and step.interrupts == "host" for step in plan.steps)
    return bool(change.get("sound")) and another and not waiting


def latest_steps(change: Mapping[str, Any] | None) -> list[dict[str, str]]:
    return list(change["steps"][change["attempt"] :]) if change else []


def kinds_of(host: Host, steps: Iterable[Step], *, with_tasks: bool = False) -> list[str]:
    """A canary proves a kind of change: one resource on one GPU model."""
    kinds = set()
    for step in steps:
        gpus = [gpu for gpu in host.gpus if gpu.label == step.target] or host.gpus
        for gpu in gpus if disturbs([step.resource]) or (with_tasks and step.resource == "tasks") else ():
            model = model_of(gpu.device_id)
            kinds.add(f"{step.resource} on {model.name if model else f'10de:{gpu.device_id}'}")
    return sorted(kinds)


def new_change(before: Mapping[str, Any]) -> Change:
    return {"before": before, "touched": {}, "outdated": {}, "keep": {}, "steps": [], "attempt": 0, "reboots": []}


def bring_up_to_date(
    change: Change, host: Host, layout: Layout, settings: Sequence[SettingsEntry], locked: LockedClocks, *touched: Parts
) -> None:
    """Add what the host shows now. A silent or wiped one must not displace what an earlier look saw."""
    if host.answers and not owes_restore(change, host):
        change["outdated"] = unsettled_parts(host, layout, settings, locked)
        earlier = change["keep"] if change.get("kept_in") == host.boot_id else {}
        change.update(keep=without({**earlier, **saved_host(host, locked)}, pending_modes(host)), kept_in=host.boot_id)
    elif not (change["outdated"] or change.get("kept_in")):
        change["outdated"] = unsettled_parts(host, layout, settings, locked)
    change["touched"] = union(change["touched"], change["outdated"], *touched)


def to_restore(change: Change | None) -> tuple[Mapping[str, Any], Parts]:
    """The state before a change, and the parts of it that a rollback asks for."""
    if not change:
        return {}, {}
    if change.get("finished") or not (change["reboots"] or "driver" in change["touched"].get("host", ())):
        return change["before"], change["touched"]
    # What was restored at boot is asked for too: a driver that failed to load has cost the host that as well.
    return change["before"], union(change["touched"], parts_of(change["before"]["boot"]))
