"""What somebody has set up by hand: what a reboot would lose of it, and the variables that would keep it."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from ...._host.model.consent import Consent
from ...._host.model.errors import Refused
from ...._host.model.gpu import Gpu, joined, listed, named, on_off, ranges
from ...._host.model.host import Host
from ...._host.model.versions import numeric
from ...._saved.state import LockedClocks, Saved, saved_mig, saved_settings
from ...driver.model.naming import SOURCE_TITLES
from ...driver.model.wanted import SOURCES
from ...mig.model import mig_entry
from ...mig.plan.steps import plan_gpu_mig

_KEEP = "To prevent that, export the host with gpu_export_dir and run gpu_setup."
_SET_AGAIN = "The host has no systemd to restore that, so have its own start-up set it again."


def lost_at_boot(host: Host, restored: Saved, locked: LockedClocks, *, has_daemon: bool, owns_mig: bool) -> list[str]:
    """`has_daemon` says that nvidia-persistenced starts at boot, which may turn persistence mode on."""
    losses = defaultdict(list)
    for gpu in (each for each in host.working_gpus if not each.error):
        kept = restored.get(gpu.pci_address, {})
        # Before Hopper the mode outlasts a reboot, and only the instances go.
        is_fleeting = gpu.instances or numeric(gpu.compute_capability or "0") >= (9,)
        lost = ["MIG layout"] if owns_mig and gpu.mig.current and is_fleeting and not _is_kept(gpu, kept) else []
        own = _own_settings(gpu, locked)
        unkept = [name for name, value in own.items() if kept.get("settings", {}).get(name) != value]
        # The restore turns persistence mode on for any other setting that it makes.
        gets_mode = has_daemon or len(unkept) < len(own)
        lost += [name.replace("_", " ") for name in unkept if not (gets_mode and name == "persistence_mode")]
        losses[joined(lost)].append(gpu.label)
    parts = [f"the {lost} of {named(labels)}" for lost, labels in losses.items() if lost]
    advice = _KEEP if host.means.has_systemd else _SET_AGAIN
    return [f"The next reboot would lose {', and '.join(parts)}. {advice}"] if parts else []


def ecc_changed_at_boot(host: Host) -> list[str]:
    """For a host whose variables say nothing of ECC."""
    return [
        f"The next reboot would turn ECC {on_off(mode)} for {named(labels)}. Set gpu_ecc_enabled to the mode you want."
        for mode in (True, False)
        if (
            labels := [gpu.label for gpu in host.working_gpus if (gpu.ecc.current, gpu.ecc.pending) == (not mode, mode)]
        )
    ]


def as_variables(host: Host, locked: LockedClocks, *, owns_mig: bool) -> tuple[dict[str, Any], list[str]]:
    """Variables that ask for no write to a GPU, and what they have to leave out."""
    gpus = host.working_gpus
    if not host.answers or any(gpu.error for gpu in gpus):
        return {}, ["Nothing is exported for this host, since the driver does not answer for every GPU."]
    variables: dict[str, Any] = {"gpu_driver_version": host.driver.loaded if host.driver.source in SOURCES else None}
    modes = {
        gpu.pci_address: gpu.ecc.pending
        for gpu in gpus
        if gpu.ecc.pending is not None and gpu.ecc.current == gpu.ecc.pending
    }
    if modes:
        variables["gpu_ecc_enabled"] = enabled = all(modes.values())
        chosen = _selector(host, [gpu for gpu in gpus if modes.get(gpu.pci_address) == enabled])
        variables["gpu_ecc_gpus"] = None if chosen == "all" else chosen
    if owns_mig:
        variables["gpu_mig_layout"] = _entries(host, lambda gpu: _layout(host, gpu))
    variables["gpu_settings"] = _entries(
        host, lambda gpu: _own_settings(gpu, locked) if gpu.settings.persistence_mode else {}
    )
    return {name: value for name, value in variables.items() if value not in (None, [])}, list(
        _left_out(host, locked, owns_mig=owns_mig)
    )


def _left_out(host: Host, locked: LockedClocks, *, owns_mig: bool) -> Iterator[str]:
    if host.driver.source not in SOURCES:
        owner = SOURCE_TITLES[host.driver.source or "unknown"]
        yield f"The driver is not exported, since it was installed by {owner}. gpu_setup leaves such a driver alone."
    if not owns_mig and (split := [gpu.label for gpu in host.working_gpus if gpu.mig.current]):
        yield f"The MIG layout of {named(split)} is not exported, since another program manages it."
    if waiting := [gpu.label for gpu in host.working_gpus if gpu.mig.current != gpu.mig.pending]:
        yield f"The MIG layout of {named(waiting)} is not exported, since a change of mode waits for a reboot."
    if waiting := [gpu.label for gpu in host.working_gpus if gpu.ecc.current != gpu.ecc.pending]:
        yield f"The ECC mode of {named(waiting)} is not exported, since a change of it waits for a reboot."
    if fleeting := [
        gpu.label for gpu in host.working_gpus if _own_settings(gpu, locked) and not gpu.settings.persistence_mode
    ]:
        yield f"The settings of {named(fleeting)} are not exported, since they do not last with persistence mode off."


def _is_kept(gpu: Gpu, kept: Any) -> bool:
    mig = kept.get("mig", {})
    return bool(mig.get("enabled")) and mig.get("instances", []) == saved_mig(gpu)["instances"]


def _own_settings(gpu: Gpu, locked: LockedClocks) -> dict[str, Any]:
    """Those that differ from what a GPU starts with."""
    limits = gpu.limits
    usual = {
        "persistence_mode": False,
        "power_limit": limits.power_default,
        "compute_mode": "default",
        "locked_clocks": "default",
        "application_clocks": [limits.memory_clock_max, limits.graphics_clock_default],
    }
    is_unknown = {"power_limit": limits.power_default is None, "application_clocks": not limits.graphics_clock_default}
    found = saved_settings(gpu, locked)
    return {name: value for name, value in found.items() if value != usual[name] and not is_unknown.get(name)}


def _layout(host: Host, gpu: Gpu) -> dict[str, Any]:
    """By counts where those ask for just this layout, and otherwise by positions."""
    if gpu.mig.current is None or gpu.mig.current != gpu.mig.pending:
        return {}
    if not gpu.instances:
        return {"enabled": gpu.mig.current}
    counts = {"profiles": dict(sorted(Counter(device.profile for device in gpu.mig_devices).items(), reverse=True))}
    try:
        if not plan_gpu_mig(host, gpu, mig_entry(gpu.pci_address, counts), Consent()).steps:
            return counts
    except Refused:
        pass
    return {"instances": saved_mig(gpu)["instances"]}


def _entries(host: Host, describe: Callable[[Gpu], dict[str, Any]]) -> list[dict[str, Any]]:
    alike: defaultdict[str, list[Gpu]] = defaultdict(list)
    for gpu in filter(describe, host.working_gpus):
        alike[repr(describe(gpu))].append(gpu)
    return [{"gpus": _selector(host, gpus), **describe(gpus[0])} for gpus in alike.values()]


def _selector(host: Host, gpus: list[Gpu]) -> str:
    """Indices are refused while the driver leaves a GPU out, since they may have moved."""
    if len(gpus) == len(host.working_gpus):
        return "all"
    by_address = any(gpu.error for gpu in host.gpus)
    return listed(gpu.pci_address for gpu in gpus) if by_address else ranges(gpu.index or 0 for gpu in gpus)
