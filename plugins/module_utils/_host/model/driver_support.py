"""Which drivers a GPU can use, and which drivers are best avoided. GPUs are known by their PCI device ID."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date

from .host import PciDevice
from .versions import branch_of, numeric

OPEN_BY_DEFAULT_FROM = 560
OPEN_ONLY_FROM = 620
NEWEST = "Blackwell or later"


@dataclass(frozen=True)
class Support:
    architecture: str
    first_branch: int = 0
    last_branch: int | None = None
    # The only kernel module that works, if only one does.
    flavour: str | None = None


# NVIDIA hands out IDs in rising order, so an ID newer than this table gets the last row's open module.
_FROM_ID = (
    (0x0000, Support("Kepler", 0, 470, "proprietary")),
    (0x1340, Support("Maxwell, Pascal or Volta", 0, 580, "proprietary")),
    (0x1E00, Support("Turing", 410)),
    (0x2080, Support("Ampere", 450)),
    (0x2180, Support("Turing", 410)),
    (0x2200, Support("Ampere", 450)),
    (0x2300, Support("Hopper", 520)),
    (0x2400, Support("Ampere", 450)),
    (0x2680, Support("Ada", 520)),
    (0x2900, Support(NEWEST, 570, None, "open")),
)
_FIRST_BRANCH = {"2237": 470, "2329": 535, "2335": 550, "26b9": 535, "27b8": 525, "2bb5": 575, "3182": 580}
_GRACE_HOPPER = ("2342", "2348")

# Versions that load on a GPU and serve it badly: the first good one, and what is wrong before it.
_FLOORS = {
    "2330": ("525.85.12", "is the first to support HGX H100 boards and MIG on H100, and speed is erratic before it"),
    "2331": ("525.85.12", "is the first to support MIG on H100"),
    "2335": ("550.90.07", "is the first to support MIG on H200"),
    "2901": ("570.133.20", "is the first to support HGX B200 boards"),
    "3182": ("580.82.07", "is the first to support MIG on B300"),
}
_MIXED_MIG = "breaks Kubernetes scheduling on hosts that mix MIG and whole GPUs. 570.172.08 fixes that"
_KNOWN_BAD = dict.fromkeys(("570.124.06", "570.133.20", "570.148.08", "570.158.01"), _MIXED_MIG)

# The last month of support. A branch that is not listed has ended if it is older than the newest that has a date.
_SUPPORTED_UNTIL = {535: (2026, 6), 580: (2028, 6), 595: (2027, 3), 620: (2029, 9)}


def needs_reset_between_starts(pci: Iterable[PciDevice]) -> bool:
    """Of Fabric Manager. That is so from the H100 on."""
    return any(each.is_gpu and support_for(each.device).architecture in ("Hopper", NEWEST) for each in pci)


def support_for(device_id: str) -> Support:
    support = next(row for first, row in reversed(_FROM_ID) if int(device_id, 16) >= first)
    return replace(
        support,
        first_branch=_FIRST_BRANCH.get(device_id, support.first_branch),
        flavour="open" if device_id in _GRACE_HOPPER else support.flavour,
    )


def defects(version: str, device_ids: frozenset[str]) -> tuple[str, ...]:
    found = [
        f"Driver {version} is older than {floor}, which {why}."
        for device_id, (floor, why) in _FLOORS.items()
        if device_id in device_ids and numeric(version) < numeric(floor)
    ]
    if version in _KNOWN_BAD:
        found.append(f"Driver {version} {_KNOWN_BAD[version]}.")
    return tuple(found)


def advisories(version: str, device_ids: frozenset[str], today: date) -> tuple[str, ...]:
    """Reasons to choose another version. None of them stands in the way."""
    found, branch = list(defects(version, device_ids)), branch_of(version)
    supported = [number for number, until in _SUPPORTED_UNTIL.items() if (today.year, today.month) <= until]
    if branch not in supported and branch <= max(_SUPPORTED_UNTIL):
        choices = f" Supported branches: {', '.join(map(str, supported))}." if supported else ""
        found.append(f"NVIDIA's support for driver branch {branch} has ended, so it gets no security fixes.{choices}")
    return tuple(found)
