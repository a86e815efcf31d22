"""Plans persistence mode, power limit, clocks and compute mode. Only prohibiting compute disturbs a running job."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..._host.model.errors import Refused
from ..._host.model.gpu import Gpu, listed, on_off
from ..._host.model.host import Host
from ..._host.model.plan import Difference, Plan, Step, combined
from ..._host.model.platforms import recommended_clocks
from ..._host.model.targets import plan_each
from ..._saved.state import SETTINGS, LockedClocks, current_setting
from ..mig.plan.steps import keeps_mode
from .model import DEFAULT, RECOMMENDED, SettingsEntry

_EXCLUSIVE = "exclusive_process"


@dataclass(frozen=True)
class SetSetting:
    address: str
    name: str
    before: Any
    value: Any


def settings_by_gpu(
    host: Host, entries: Sequence[SettingsEntry], locked: LockedClocks
) -> list[tuple[Gpu, dict[str, Any]]]:
    """For each GPU and each setting, the first entry that selects the one and sets the other wins."""
    values: dict[str, dict[str, Any]] = {}
    for entry in reversed(entries):
        for gpu in entry.selector.select(host):
            values.setdefault(gpu.pci_address, {}).update(entry.values)
    chosen = [(gpu, values[gpu.pci_address]) for gpu in host.gpus if values.get(gpu.pci_address)]
    stored = all(entry.stored for entry in entries)
    return [(gpu, _made_to_last(gpu, wanted, locked, overrule=stored)) for gpu, wanted in chosen]


def _made_to_last(gpu: Gpu, values: dict[str, Any], locked: LockedClocks, *, overrule: bool) -> dict[str, Any]:
    if not _fleeting(gpu, {**_at_stake(gpu, values, locked), **values}):
        return values
    if "persistence_mode" in values:
        return {**values, "persistence_mode": True} if overrule else values
    return {**values, "persistence_mode": True} if gpu.settings.persistence_mode is False or gpu.error else values


def _at_stake(gpu: Gpu, values: Mapping[str, Any], locked: LockedClocks) -> dict[str, Any]:
    """The present settings of a GPU whose persistence mode is to be turned off, where their defaults are known."""
    if values.get("persistence_mode") is not False or not gpu.settings.persistence_mode:
        return {}
    defaults = {"power_limit": gpu.limits.power_default, "application_clocks": gpu.limits.graphics_clock_default}
    present = {name: current_setting(gpu, name, locked) for name in SETTINGS if defaults.get(name, True)}
    return {name: value for name, value in present.items() if value is not None}


def _fleeting(gpu: Gpu, values: Mapping[str, Any]) -> list[str]:
    """Those of the settings that a GPU without persistence mode loses when its last client closes it."""
    clocks = recommended_clocks(gpu.device_id) if values.get("application_clocks") == RECOMMENDED else None
    clocks = clocks or values.get("application_clocks")
    has_clocks = isinstance(clocks, tuple) and (gpu.error or gpu.settings.application_clocks)
    differs = {
        "power limit": values.get("power_limit", DEFAULT) not in (DEFAULT, gpu.limits.power_default),
        "application clocks": has_clocks and clocks and clocks[1] != gpu.limits.graphics_clock_default,
        "locked clocks": values.get("locked_clocks", DEFAULT) != DEFAULT,
        "compute mode": values.get("compute_mode", DEFAULT) != DEFAULT,
    }
    return [name for name, is_lost in differs.items() if is_lost]


def plan_settings(
    host: Host, entries: Sequence[SettingsEntry], locked: LockedClocks, mig: Mapping[str, bool] | None = None
) -> Plan:
    """`mig` has the MIG modes that GPUs are to get first, by address."""

    def plan_gpu(gpu: Gpu, values: Mapping[str, Any]) -> Plan:
        plan = combined(plan_setting(gpu, name, values[name], locked) for name in SETTINGS if name in values)
        fleeting = listed(_fleeting(gpu, {**_at_stake(gpu, values, locked), **values}))
        if fleeting and values.get("persistence_mode") is False and not gpu.error:
            raise Refused(
                f"would lose its {fleeting} as soon as nothing has it open, since persistence_mode is false. "
                "Set that to true, leave it out, or declare the default for what would be lost."
            )
        sliced = (mig or {}).get(gpu.pci_address, gpu.mig.current)
        if sliced and values.get("compute_mode") == _EXCLUSIVE != gpu.settings.compute_mode:
            raise Refused(f"cannot have compute mode {_EXCLUSIVE} with MIG on. Leave it out of one or the other.")
        return plan

    chosen = settings_by_gpu(host, entries, locked)
    modes = {gpu.pci_address: values.get("compute_mode") for gpu, values in chosen}
    # Such a GPU boots with MIG on, and can then never be given the compute mode again.
    refusals = tuple(
        f"{gpu.label} has compute mode {_EXCLUSIVE}, which it cannot keep with MIG on. Set compute_mode: default."
        for gpu in host.gpus
        if keeps_mode(gpu) and (mig or {}).get(gpu.pci_address) and not gpu.mig.current
        if gpu.settings.compute_mode == _EXCLUSIVE and modes.get(gpu.pci_address) in (None, _EXCLUSIVE)
    )
    return plan_each(host, chosen, plan_gpu) + Plan(refusals=refusals)


def plan_setting(gpu: Gpu, name: str, value: Any, locked: LockedClocks) -> Plan:
    title = name.replace("_", " ")
    if value == RECOMMENDED and (value := recommended_clocks(gpu.device_id)) is None:
        return Plan(warnings=(f"AWS recommends no clocks for the {gpu.name or 'GPU'}, so they are left alone.",))
    if gpu.error:
        return Plan((_step(gpu, name, value),))
    current = current_setting(gpu, name, locked)
    if current is None and name == "application_clocks":
        return Plan(warnings=("Application clocks are left alone where the GPU or the driver has none.",))
    if current is None and name != "locked_clocks":
        raise Refused(f"has no {title}: {gpu.unavailable.get(f'settings.{name}', 'not supported')}.")
    if name == "power_limit" and value == DEFAULT:
        value = gpu.limits.power_default
    if name == "application_clocks" and value[0] + 1 == gpu.limits.memory_clock_max:
        value = (value[0] + 1, value[1])  # AWS's guide and scripts say 6250 for the A10G's 6251.
    _check_limits(gpu, name, value)
    if current == value:
        return Plan()
    action = SetSetting(gpu.pci_address, name, current, value)
    step = _step(gpu, name, value, action)
    blocked = step.interrupts == "device" and gpu.busy
    return Plan(
        (step,),
        deferrals=(f"{gpu.label} must be idle to {step.summary}, and {gpu.why_busy()}.",) if blocked else (),
        differences=(Difference(f"{gpu.label} {title}", _text(name, current), _text(name, value)),),
    )


def _step(gpu: Gpu, name: str, value: Any, action: SetSetting | None = None) -> Step:
    summary = f"set {name.replace('_', ' ')} to {_text(name, value)}"
    return Step("settings", gpu.label, summary, "device" if value == "prohibited" else "nothing", action)


def _check_limits(gpu: Gpu, name: str, value: Any) -> None:
    limits = gpu.limits
    if name == "power_limit":
        if limits.power_min is None or limits.power_max is None or value is None:
            raise Refused("has no adjustable power limit.")
        if not limits.power_min <= value <= limits.power_max:
            raise Refused(f"takes a power limit from {limits.power_min:g} to {limits.power_max:g} W, not {value:g}.")
    if name.endswith("_clocks") and value != DEFAULT:
        if limits.graphics_clock_max and value[1] > limits.graphics_clock_max:
            raise Refused(f"has graphics clocks up to {limits.graphics_clock_max} MHz, not {value[1]}.")
        if name == "application_clocks" and limits.memory_clock_max and value[0] > limits.memory_clock_max:
            raise Refused(f"has memory clocks up to {limits.memory_clock_max} MHz, not {value[0]}.")


def _text(name: str, value: Any) -> str:
    if value is None or isinstance(value, bool):
        return on_off(value)
    if isinstance(value, str):
        return value
    if name == "power_limit":
        return f"{value:g} W"
    return ("{}-{} MHz" if name == "locked_clocks" else "{} MHz memory, {} MHz graphics").format(*value)
