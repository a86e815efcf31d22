"""Whether a scheduler's view of a node's GPUs is the host's own."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

_PROFILE = re.compile(r"(?:\d+c\.)?\d+g\.\d+gb")


@dataclass
class Devices:
    """What the host shows. It travels through the controller."""

    # The profile of each device that a job can get, or "" for a whole GPU.
    profiles: list[str] = field(default_factory=list)
    # The node's Gres= value, and whether gres.conf is ours and so has its types.
    gres: str = ""
    owns_gres_conf: bool = False
    # The MIG devices are others than when the drain began, since this time by the host's clock.
    changed: bool = False
    changed_at: int = 0
    # How often Kubernetes advertised each device before. 0: not at all. None: not a whole number of times.
    sharing: int | None = 0
    # The GPUs were asked, and have answered. Otherwise the fields above say nothing.
    answered: bool = False
    boot_id: str = ""
    # In seconds, by the host's clock: when it booted, and when slurmd or the kubelet was seen not to run. 0: it ran.
    booted_at: int = 0
    agent_missing_at: int = 0
    # When a reset last wiped the MIG devices. 0: none has in this boot.
    wiped_at: int = 0

    def are_newer_than(self, agent_started: int) -> bool:
        """An agent that has run since before a reset has the devices that were put back after it."""
        return agent_started < self.changed_at and (self.changed or 0 < self.wiped_at <= agent_started)


def gres_agrees(configured: str, devices: Devices) -> bool:
    """A site names its own types, and may leave GPUs out. That is its own matter until the devices change."""
    theirs = _gpu_counts(configured)
    if devices.owns_gres_conf:
        return theirs in (_gpu_counts(devices.gres), {"": len(devices.profiles)})
    if not (devices.changed and theirs):
        return True
    shapes = Counter[str]()
    for name, count in theirs.items():
        shapes[_shape(name)] += count
    # Types that name no profile can only be counted.
    return shapes in (Counter(map(_shape, devices.profiles)), {"": len(devices.profiles)})


def sharing_of(allocatable: Mapping[str, str], devices: Devices) -> int | None:
    total, count = sum(advertised(allocatable).values()), len(devices.profiles)
    return total // count if count and not total % count else None


def advertises(allocatable: Mapping[str, str], devices: Devices) -> bool:
    """Under either of the device plugin's strategies for MIG."""
    offered = advertised(allocatable)
    names = {"gpu", *(f"mig-{profile.replace('+', '.')}" for profile in devices.profiles)}
    total, count = sum(offered.values()), len(devices.profiles)
    return offered.keys() <= names and (
        total == count * devices.sharing if devices.sharing else bool(total) == bool(count)
    )


def advertised(allocatable: Mapping[str, str]) -> dict[str, int]:
    found = Counter[str]()
    for name, amount in allocatable.items():
        if kind := re.fullmatch(r"nvidia\.com/(gpu|mig-.*?)(?:\.shared)?", name):
            found[kind[1]] += int(amount.replace("k", "000"))
    return dict(+found)


def _gpu_counts(gres: str) -> dict[str, int]:
    counts = Counter[str]()
    for entry in re.sub(r"\(.*?\)", "", gres.lower()).split(","):
        if found := re.fullmatch(r"gpu(?::(?!\d+$)([^:]+))?(?::(\d+))?", entry):
            counts[found[1] or ""] += int(found[2] or 1)
    return dict(+counts)


def _shape(name: str) -> str:
    found = _PROFILE.search(name)
    return found[0] if found else ""
