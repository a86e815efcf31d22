# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Filters on `ansible_facts.nvidia`. Each is documented in the YAML file of its name."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ansible.utils.display import Display

from ..module_utils._host.model.errors import Refused
from ..module_utils._resources.workloads.model.devices import CDI_KIND, Device, count_seen, why_fewer_are_seen
from ..module_utils._resources.workloads.model.wanted import parse_types
from ..module_utils._resources.workloads.plan.slurm import describe_gres
from ..plugin_utils._devices import Facts, checked, entries_of, predetermined_minors, select, to_devices
from ..plugin_utils._filters import as_filter


def visible_devices(facts: Facts, value: object = "all") -> list[Facts]:
    return select(facts, value)


def cuda_visible_devices(facts: Facts, value: object = "all") -> str:
    devices = _devices(facts, value)
    if fewer := why_fewer_are_seen(devices, facts["driver"]["loaded"]):
        Display().warning(f"CUDA_VISIBLE_DEVICES: {fewer} Start one process for each device.")
    return ",".join(device.uuid for device in devices)


def nvidia_visible_devices(facts: Facts, value: object = "all") -> str:
    nothing = "none" if [entry.lower() for entry in entries_of(value)] == ["none"] else "void"
    return ",".join(device.uuid for device in _devices(facts, value)) or nothing


def cdi_devices(facts: Facts, value: object = "all") -> list[str]:
    return [f"{CDI_KIND}={device.uuid}" for device in _devices(facts, value)]


def cuda_device_count(facts: Facts, value: object = "all") -> int:
    return count_seen(_devices(facts, value), facts["driver"]["loaded"])


def slurm_gres(facts: Facts, types: object = None) -> dict[str, str]:
    if facts["gpus"] and facts["driver"]["status"] != "ok":
        raise Refused(f"The host's devices are not known: {facts['driver']['error']}.")
    devices = _devices(facts, "all")
    gres = describe_gres(devices, predetermined_minors(devices), parse_types(types or {}, "types"))
    return {"gres": gres.value, "conf": gres.conf}


def _devices(facts: Facts, value: object) -> list[Device]:
    return to_devices(facts, select(facts, value))


def _on_facts(function: Callable[..., object]) -> Callable[..., object]:
    @functools.wraps(function)
    def apply(facts: object, *arguments: object, **named: object) -> object:
        return function(checked(facts), *arguments, **named)

    return as_filter(apply)


class FilterModule:
    def filters(self) -> dict[str, Callable[..., object]]:
        selections = (visible_devices, cuda_visible_devices, nvidia_visible_devices, cdi_devices, cuda_device_count)
        return {function.__name__: _on_facts(function) for function in (*selections, slurm_gres)}
