"""Finds the hosts that differ from others of the same kind."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from ...module_utils._health.model.finding import HOST, Finding
from ...module_utils._host.model.host import FOREIGN_SOURCES, GPU_OPERATOR
from .outcomes import Entries, Entry, gpu_model, gpus_of, host_of, name_gpus

_Gpu = Mapping[str, Any]
_ADVICE = "If that is not intended, give these hosts the same wanted state and run gpu_setup."
_OF_THE_DRIVER = ("The driver", "The kernel module", "Fabric Manager")
_OF_HARDWARE = {
    "GPU count": "Look for the GPUs in `lspci -d 10de:`, and for Xid errors in the kernel log.",
    "RDMA": "Look for the cards in `lspci` and in /sys/class/infiniband, and check their cables.",
}


def with_peer_findings(outcomes: Entries) -> dict[str, Entry]:
    # The hosts of each kind that have a known value of each trait.
    groups: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name, outcome in outcomes.items():
        if model := gpu_model(outcome):
            kind = (host_of(outcome).get("platform") or "", host_of(outcome).get("instance_type") or "", model)
            for trait, value in _traits(outcome).items():
                if value is not None:
                    groups[(*kind, trait)][name] = value
    found = defaultdict(list)
    for (*_kind, trait), values in groups.items():
        for name, message in _disagreements(trait, values):
            advice = _advice(trait, host_of(outcomes[name]).get("driver_source"))
            found[name].append(Finding("peers", HOST, "warning", message, advice, "configure").describe())
    return {name: {**outcome, "findings": outcome["findings"] + found[name]} for name, outcome in outcomes.items()}


def describe_host(outcome: Entry) -> str:
    """Its GPUs, driver, ECC mode and MIG layout, in a sentence."""
    if not (gpus := gpus_of(outcome)):
        return ""
    models = Counter(re.sub("^(NVIDIA|Tesla) ", "", gpu.get("name") or "GPU") for gpu in gpus)
    traits = {"driver": host_of(outcome).get("driver"), "ECC": _across(gpus, _ecc), "MIG": _across(gpus, _layout)}
    parts = [" + ".join(f"{count} x {model}" for model, count in models.items())]
    return ", ".join([*parts, *(f"{name} {value}" for name, value in traits.items() if value)]) + "."


def _advice(trait: str, source: str | None) -> str:
    if source == GPU_OPERATOR and trait in (*_OF_THE_DRIVER, "The MIG layout"):
        return "If that is not intended, change it through the GPU Operator."
    if source in FOREIGN_SOURCES and trait in _OF_THE_DRIVER:
        return "If that is not intended, change it in the way that the driver was installed."
    return _OF_HARDWARE.get(trait, _ADVICE)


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


def _traits(outcome: Entry) -> dict[str, str | None]:
    """None where a value is unknown, which is no difference."""
    host, gpus = host_of(outcome), gpus_of(outcome)
    return {
        "GPU count": str(len(gpus)),
        "The driver": host.get("driver") or "absent",
        "The kernel module": host.get("kernel_module") or None,
        "Fabric Manager": host.get("fabric_manager") or "absent",
        "RDMA": host.get("rdma"),
        "ECC": _across(gpus, _ecc),
        "The MIG layout": _across(gpus, _layout),
        "The power limit": _across(gpus, _power_limit),
    }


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
