"""Finds the hosts that have less hardware at work than their peers. Having more is never a fault."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from ...module_utils._health.model.advice import BY_MAINTENANCE
from ...module_utils._health.model.finding import HOST, Advice, Finding
from .outcomes import Entries, Entry, gpus_of, host_of, name_gpus


class _Links(NamedTuple):
    key: str
    # The health check that judges them within a host.
    check: str
    words: str
    advice: Advice


_NVLINKS = _Links(
    *("nvlinks", "nvlink", "{} NVLinks up"),
    Advice(f"{BY_MAINTENANCE} If the links stay down, check its NVLink bridges.", "reboot"),
)
_LANES = _Links(
    *("pcie_width", "pcie", "a PCIe link of x{}"),
    Advice("Power the host off, and reseat the card and its riser. In a cloud, stop and start it.", "power_cycle"),
)
_FIND_GPUS = "Look for the GPUs in `lspci -d 10de:`, and for Xid errors in the kernel log."
_FIND_CARDS = "Look for the cards in `lspci` and in /sys/class/infiniband, and check their cables."


def lacking_hardware(peers: Entries) -> Iterator[tuple[str, Finding]]:
    """`peers` have one platform, instance type and GPU model."""
    yield from _fewer(peers, "gpus", "GPU count", {name: str(len(gpus_of(each))) for name, each in peers.items()})
    ports = {name: value for name, each in peers.items() if (value := host_of(each).get("rdma"))}
    yield from _fewer(peers, "rdma", "RDMA", ports)
    # The wiring belongs to the machine, and unknown clouds and servers all have the platform `generic`.
    wired_alike: defaultdict[object, dict[str, Entry]] = defaultdict(dict)
    for name, each in peers.items():
        wired_alike[host_of(each).get("product"), len(gpus_of(each))][name] = each
    for group in (each for each in wired_alike.values() if len(each) > 1):
        # A guest's only GPU has no use for NVLink. Its links may be up or down.
        has_partners = any(len(gpus_of(each)) > 1 for each in group.values())
        for model in sorted({gpu["name"] for each in group.values() for gpu in gpus_of(each) if gpu.get("name")}):
            for links in (_NVLINKS, _LANES) if has_partners else (_LANES,):
                yield from _fewer_links(group, model, links)


def is_as_declared(outcome: Entry, key: str) -> bool:
    return all(gpu.get("as_declared", {}).get(key) for gpu in gpus_of(outcome))


def _fewer(peers: Entries, key: str, title: str, values: Mapping[str, str]) -> Iterator[tuple[str, Finding]]:
    values = {name: value for name, value in values.items() if not is_as_declared(peers[name], key)}
    having = defaultdict(list)
    for name, value in values.items():
        having[value].append(name)
    for name, value in values.items():
        better = [other for other in having if other != value and not _covers(value, other)]
        usual = max(better, key=lambda other: len(having[other]), default=None)
        if usual and (_is_of_known_type(peers[name]) or len(having[usual]) >= len(having[value])):
            message = f"{title} is {value} here, and {usual} on {len(having[usual])} of {len(values)} similar hosts."
            advice = _FIND_GPUS if key == "gpus" else _FIND_CARDS
            yield name, Finding("peers", HOST, "warning", message, advice)


def _covers(value: str, other: str) -> bool:
    """Whether "8 x 400 Gb/s InfiniBand", say, is all that the other value is."""
    if "absent" in (value, other):
        return other == "absent"
    amounts = zip(*(map(float, re.findall(r"[\d.]+", each)) for each in (value, other)))
    return value.split()[4:] == other.split()[4:] and all(own >= theirs for own, theirs in amounts)


def _fewer_links(group: Entries, model: str, links: _Links) -> Iterator[tuple[str, Finding]]:
    """A host's GPUs may be wired differently, so its worst is compared with the others' worst, and so on."""
    ranked: dict[str, list[dict[str, Any]]] = {}
    for name, each in group.items():
        told = (gpu for gpu in gpus_of(each) if gpu.get("name") == model and gpu.get(links.key) is not None)
        ranked[name] = sorted(told, key=lambda gpu: gpu[links.key])
    wirings = {name: tuple(gpu[links.key] for gpu in gpus) for name, gpus in ranked.items()}
    having = defaultdict(list)
    for name, wiring in wirings.items():
        having[wiring].append(name)
    best = max(having, key=lambda wiring: (len(wiring), sum(wiring)))
    for name, outcome in group.items():
        # Most hosts of a type may start without NVLink. Lanes that few have may be those of another instance type.
        is_proved = links is _NVLINKS or _is_of_known_type(outcome) or len(having[best]) >= len(having[wirings[name]])
        is_named = any(each["check"] == links.check and each["status"] != "pass" for each in outcome["findings"])
        if not is_proved or is_named or is_as_declared(outcome, links.key):
            continue
        short = defaultdict(list)
        for gpu, theirs in zip(ranked[name], best):
            if gpu[links.key] < theirs:
                short[gpu[links.key], theirs].append(gpu)
        for (own, theirs), gpus in short.items():
            message = (
                f"{name_gpus(gpus)} {'have' if gpus[1:] else 'has'} {links.words.format(own)}, and such a GPU has "
                f"{links.words.format(theirs)} on {len(having[best])} of {len(group)} similar hosts."
            )
            yield name, Finding("peers", HOST, "warning", message, *links.advice)


def _is_of_known_type(outcome: Entry) -> bool:
    """One host of such a type shows what all of them should have."""
    return bool(host_of(outcome).get("instance_type") or host_of(outcome).get("platform") == "xe9680")
