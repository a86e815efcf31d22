"""Plans what is restored at boot. Only what the GPUs are seen to have is recorded."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ...._host.model.consent import Consent
from ...._host.model.core_names import RUNTIME_FOLDER
from ...._host.model.errors import Refused
from ...._host.model.gpu import Gpu
from ...._host.model.host import Host
from ...._host.model.plan import Difference, HarmlessStep, Plan
from ...._host.model.runtime import COMMAND, UNIT, BootFiles, command_text, unit_text
from ...._saved.parts import PartNames, pending_modes, union, with_parts_from, without
from ...._saved.state import LockedClocks, Saved, SavedMig, saved_mig, saved_settings, why_not_restorable
from ...mig.model import Layout, LayoutEntry
from ...mig.plan.steps import entries_by_gpu, plan_gpu_mig
from ...settings.model import SettingsEntry
from ...settings.plan import plan_setting, settings_by_gpu

RESOURCE = "boot_restore"
COPY_RUNTIME, REMOVE_ALL = "copy runtime", "remove all"


@dataclass(frozen=True)
class InstallCommand:
    python: str


@dataclass(frozen=True)
class InstallUnit:
    python: str


@dataclass(frozen=True)
class SaveForBoot:
    saved: Saved


@dataclass(frozen=True)
class NoteGpus:
    count: int


def managed_parts(host: Host, layout: Layout, settings: Sequence[SettingsEntry]) -> PartNames:
    parts = {gpu.pci_address: list(values) for gpu, values in settings_by_gpu(host, settings, {})}
    for gpu, _entry in entries_by_gpu(host, layout):
        parts.setdefault(gpu.pci_address, []).append("mig")
    return parts


def unsettled_parts(host: Host, layout: Layout, settings: Sequence[SettingsEntry], locked: LockedClocks) -> PartNames:
    """The managed parts that are not yet as they are wanted."""
    parts = {
        gpu.pci_address: [name for name, value in values.items() if not _is_met(plan_setting, gpu, name, value, locked)]
        for gpu, values in settings_by_gpu(host, settings, locked)
    }
    for gpu, entry in entries_by_gpu(host, layout):
        if not _is_met(plan_gpu_mig, host, gpu, entry, Consent()):
            parts.setdefault(gpu.pci_address, []).append("mig")
    return {address: names for address, names in parts.items() if names}


def _is_met(planner: Callable[..., Plan], *arguments: object) -> bool:
    try:
        plan = planner(*arguments)
    except Refused:
        return False
    return not (plan.steps or plan.reboots)


def plan_boot(
    host: Host,
    layout: Layout,
    settings: Sequence[SettingsEntry],
    locked: LockedClocks,
    files: BootFiles,
    digests: Mapping[str, str],
    *,
    foresee: bool,
    earlier: Saved | None = None,
) -> Plan:
    """With `foresee`, the unsettled parts are taken to be applied first. Without it they are not recorded.

    `earlier` is the record that a rollback goes back to. The GPUs did not show it, if their boot had not restored it.
    """
    unsettled = unsettled_parts(host, layout, settings, locked)
    waiting = pending_modes(host)
    stored, skipped = files.saved, unsettled
    if earlier:
        back = _going_back(host, managed_parts(host, layout, settings), earlier, union(unsettled, waiting))
        stored, skipped = with_parts_from(stored, earlier, back), union(unsettled, back)
    saved = without(
        _merged(host, layout, settings, locked, stored, skipped),
        {address: ["mig"] for address in waiting if "mig" in unsettled.get(address, [])},
    )
    turning_off = {gpu.pci_address for gpu, entry in entries_by_gpu(host, layout) if not entry.enabled}
    coming = [
        address
        for address, parts in unsettled.items()
        if parts != ["mig"] or not (address in waiting or (address in turning_off and address not in saved))
    ]
    plan = _plan_record(files.saved, saved)
    if coming and foresee:
        plan = Plan(
            (HarmlessStep(RESOURCE, "host", "record the MIG layout and settings for boot, once they are applied"),)
        )
    elif coming:
        plan += Plan(warnings=(f"Not recorded for boot, since not as wanted: the GPUs at {', '.join(coming)}.",))
    if saved or files.names_devices or (coming and foresee):
        return plan_runtime(files, digests) + plan_unit(files) + plan
    return plan + (plan_runtime(files, digests) if files.digests else Plan())


def plan_runtime(files: BootFiles, digests: Mapping[str, str]) -> Plan:
    stale = [name for name, digest in digests.items() if files.digests.get(name) != digest]
    steps = [
        HarmlessStep(RESOURCE, "host", f"copy {' and '.join(stale)} to {RUNTIME_FOLDER}", action=COPY_RUNTIME)
    ] * bool(stale)
    if digests and files.python.problem:
        return Plan(tuple(steps), warnings=(files.python.problem,))
    if digests and files.command_text != command_text(files.python.path):
        steps.append(HarmlessStep(RESOURCE, "host", f"install {COMMAND}", action=InstallCommand(files.python.path)))
    return Plan(tuple(steps))


def plan_note(noted: int | None, count: int) -> Plan:
    summary = f"note that the host has {count} GPU{'s' * (count != 1)}"
    return Plan(() if noted == count else (HarmlessStep(RESOURCE, "host", summary, action=NoteGpus(count)),))


def plan_removal(files: BootFiles) -> Plan:
    if not (files.saved or (files.digests and not files.is_monitored) or files.unit_text):
        return Plan()
    step = HarmlessStep(RESOURCE, "host", f"remove {UNIT}.service and all that it restores", action=REMOVE_ALL)
    return Plan((step,), differences=_plan_record(files.saved, {}).differences)


def _going_back(host: Host, managed: PartNames, earlier: Saved, not_yet: PartNames) -> PartNames:
    """The parts that are to be as in the earlier record. Settings go together, since all rest on persistence mode."""
    return {
        address: [
            part
            for part in managed.get(address, ())
            if ("mig" if part == "mig" else "settings") in entry and part not in not_yet.get(address, ())
        ]
        for address, entry in earlier.items()
        if not why_not_restorable(host, address, entry)
    }


def _merged(
    host: Host,
    layout: Layout,
    settings: Sequence[SettingsEntry],
    locked: LockedClocks,
    stored: Saved,
    skipped: PartNames,
) -> dict[str, Any]:
    saved = {address: copy.deepcopy(dict(entry)) for address, entry in stored.items()}

    def entry_of(gpu: Gpu) -> dict[str, Any]:
        if saved.get(gpu.pci_address, {}).get("device_id") != gpu.device_id:
            saved[gpu.pci_address] = {"device_id": gpu.device_id}
        return saved.setdefault(gpu.pci_address, {})

    for gpu, entry in entries_by_gpu(host, layout):
        if "mig" not in skipped.get(gpu.pci_address, []):
            entry_of(gpu)["mig"] = _mig_to_record(gpu, entry, entry_of(gpu).get("mig"))
    for gpu, values in settings_by_gpu(host, settings, locked):
        settled = [name for name in values if name not in skipped.get(gpu.pci_address, [])]
        if "persistence_mode" in settled and values["persistence_mode"] is False:
            entry_of(gpu)["settings"] = {}  # For the sake of any other, the boot restore would turn it on.
        entry_of(gpu).setdefault("settings", {}).update(saved_settings(gpu, locked, settled))
    return saved


def _mig_to_record(gpu: Gpu, entry: LayoutEntry, recorded: SavedMig | None) -> SavedMig | None:
    if not entry.enabled:
        return None  # No GPU turns MIG on by itself.
    return (recorded or {"enabled": True}) if entry.counts is None else saved_mig(gpu)


def _plan_record(stored: Saved, saved: Saved) -> Plan:
    changed = [address for address in sorted({*stored, *saved}) if stored.get(address) != saved.get(address)]
    if not changed:
        return Plan()
    step = HarmlessStep(RESOURCE, "host", "record the MIG layout and settings for boot", action=SaveForBoot(saved))
    differences = (Difference(f"{each} at boot", _text(stored.get(each)), _text(saved.get(each))) for each in changed)
    return Plan((step,), differences=tuple(differences))


def _text(entry: Mapping[str, Any] | None) -> str:
    mig = (entry or {}).get("mig") or {}
    parts = ["MIG on"] if mig.get("enabled") else []
    parts += [f"{instance.get('profile')} at {instance.get('start')}" for instance in mig.get("instances", [])]
    parts += [f"{name} {value}" for name, value in sorted((entry or {}).get("settings", {}).items())]
    return ", ".join(parts) or "nothing"


def plan_unit(files: BootFiles) -> Plan:
    if not files.has_systemd:
        return Plan(warnings=("This host has no systemd, so nothing restores the MIG layout and settings at boot.",))
    if files.python.problem:
        return Plan(refusals=(files.python.problem,))
    if files.unit_text == unit_text(files.python.path) and files.unit_enabled:
        return Plan()
    return Plan(
        (HarmlessStep(RESOURCE, "host", f"install and enable {UNIT}.service", action=InstallUnit(files.python.path)),)
    )
