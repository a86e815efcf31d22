"""Finds the hosts that differ from others of the same kind."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...module_utils._health.model.finding import HOST, Finding
from ...module_utils._host.model.host import FOREIGN_SOURCES, GPU_OPERATOR
from .outcomes import Entries, Entry, gpu_model, gpus_of, host_of, name_gpus
from .peer_hardware import is_as_declared, lacking_hardware

_Gpu = Mapping[str, Any]
_ADVICE = "If that is not intended, give these hosts the same wanted state and run gpu_setup."
# By the key in a host's summary.
_TITLES = {
    "driver": "The driver",
    "kernel_module": "The kernel module",
    "fabric_manager": "Fabric Manager",
    "ecc": "ECC",
    "mig": "The MIG layout",
    "power_limit": "The power limit",
}
_OF_THE_DRIVER = ("driver", "kernel_module", "fabric_manager")


def with_peer_findings(outcomes: Entries) -> dict[str, Entry]:
    kinds: defaultdict[tuple[str | None, ...], dict[str, Entry]] = defaultdict(dict)
    for name, outcome in outcomes.items():
        if model := gpu_model(outcome):
            kinds[host_of(outcome).get("platform"), host_of(outcome).get("instance_type"), model][name] = outcome
    found = defaultdict(list)
    for peers in kinds.values():
        for name, finding in lacking_hardware(peers):
            found[name].append(finding.describe())
        for key in _TITLES:
            for name, message in _unintended_differences(peers, key):
                advice = _advice(key, host_of(peers[name]).get("driver_source"))
                found[name].append(Finding("peers", HOST, "warning", message, advice, "configure").describe())
    return {name: {**outcome, "findings": outcome["findings"] + found[name]} for name, outcome in outcomes.items()}


def describe_host(outcome: Entry) -> str:
    """Its GPUs, driver, ECC mode, MIG layout and kernel."""
    if not (gpus := gpus_of(outcome)):
        return ""
    models = Counter(re.sub("^(NVIDIA|Tesla) ", "", gpu.get("name") or "GPU") for gpu in gpus)
    traits = {"driver": host_of(outcome).get("driver"), "ECC": _across(gpus, _ecc), "MIG": _across(gpus, _layout)}
    parts = [" + ".join(f"{count} x {model}" for model, count in models.items())]
    said = ", ".join([*parts, *(f"{name} {value}" for name, value in traits.items() if value)])
    return f"{said}. {describe_kernel(outcome)}".strip()


def describe_kernel(outcome: Entry) -> str:
    return f"Kernel {kernel}." if (kernel := host_of(outcome).get("kernel")) else ""


def _advice(key: str, source: str | None) -> str:
    if source == GPU_OPERATOR and key in (*_OF_THE_DRIVER, "mig"):
        return "If that is not intended, change it through the GPU Operator."
    if source in FOREIGN_SOURCES and key in _OF_THE_DRIVER:
        return "If that is not intended, change it in the way that the driver was installed."
    return _ADVICE


def _unintended_differences(peers: Entries, key: str) -> Iterator[tuple[str, str]]:
    """What is as declared differs from nothing, and sets the bar only for hosts that miss a declared state."""
    groups: defaultdict[str | None, dict[str, str]] = defaultdict(dict)
    everything, astray = {}, set()
    for name, outcome in peers.items():
        gpus = gpus_of(outcome)
        if (value := _value(outcome, key, gpus)) is None:
            continue
        everything[name] = value
        if any(gpu.get("as_declared", {}).get(key) is False for gpu in gpus):
            astray.add(name)
        rest = [gpu for gpu in gpus if not gpu.get("as_declared", {}).get(key)]
        # A declared driver brings its own kernel module and Fabric Manager.
        driver = host_of(outcome).get("driver") if key in _OF_THE_DRIVER and is_as_declared(outcome, "driver") else None
        if rest and (value := _value(outcome, key, rest)) is not None:
            groups[driver][name] = value
    found = {name: message for values in groups.values() for name, message in _disagreements(_TITLES[key], values)}
    found.update((name, message) for name, message in _disagreements(_TITLES[key], everything) if name in astray)
    yield from found.items()


def _disagreements(trait: str, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    counts = Counter(values.values())
    if len(counts) < 2:
        return
    (first, most), (second, next_most) = counts.most_common(2)
    example = {value: name for name, value in reversed(list(values.items()))}
    for name, value in values.items():
        here = f"{trait} is {value} here, and"
        if most == next_most:
            other = second if value == first else first
            yield name, f"{here} {other} on {example[other]}. These {len(values)} similar hosts have no majority."
        elif value != first:
            yield name, f"{here} {first} on {most} of {len(values)} similar hosts."


def _value(outcome: Entry, key: str, gpus: list[dict[str, Any]]) -> str | None:
    """None where it is unknown, which is no difference."""
    if key in _OF_THE_DRIVER:
        if any((each["check"], each["status"]) == ("driver", "failure") for each in outcome["findings"]):
            return None  # That finding says it better.
        return host_of(outcome).get(key) or (None if key == "kernel_module" else "absent")
    return _across(gpus, {"ecc": _ecc, "mig": _layout, "power_limit": _power_limit}[key])


def _across(gpus: list[dict[str, Any]], read: Callable[[_Gpu], str | None]) -> str | None:
    having = defaultdict(list)
    for gpu in gpus:
        if (value := read(gpu)) is not None:
            having[value].append(gpu)
    if len(having) < 2:
        return next(iter(having), None)
    return " and ".join(f"{value} ({name_gpus(those)})" for value, those in having.items())


def _ecc(gpu: _Gpu) -> str | None:
    return None if gpu.get("ecc") is None else "on" if gpu["ecc"] else "off"


def _layout(gpu: _Gpu) -> str | None:
    """Neither the position of an instance nor a job on it makes a layout different."""
    if not gpu.get("mig"):
        return None if gpu.get("mig") is None else "off"
    counts = Counter(instance["profile"] for instance in gpu.get("instances") or [])
    return " + ".join(f"{count} x {profile}" for profile, count in sorted(counts.items())) or "on with no instances"


def _power_limit(gpu: _Gpu) -> str | None:
    return None if gpu.get("power_limit") is None else f"{float(gpu['power_limit']):g} W"
