"""A host's note of the most lanes and NVLinks that its GPUs have had, where nothing else says what they should have."""

from __future__ import annotations

import contextlib

from ..._host import store
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.host import Host
from ..gpu.base import Figures
from ..gpu.links import NVLINK

_NVLINK_IS_OFF = "NvLinkDisable: 1"


def load_earlier(machine: Machine, host: Host) -> Figures:
    """A note of other GPUs, or of the same in other slots, is of another machine."""
    note = store.load(machine, store.LINKS)
    if note is None or note["gpus"] != _identity(host):
        return {}
    figures: Figures = note["most"]
    if not all(isinstance(each, dict) and all(isinstance(n, int) for n in each.values()) for each in figures.values()):
        raise Refused(f"{store.LINKS} is damaged. Repair it, or move it away.")
    if _NVLINK_IS_OFF in (machine.read("/proc/driver/nvidia/params") or "").splitlines():
        return {at: {check: n for check, n in each.items() if check != NVLINK.name} for at, each in figures.items()}
    return figures


def note_figures(machine: Machine, host: Host, earlier: Figures, now: Figures) -> None:
    if any(gpu.error for gpu in host.working_gpus):
        return
    most = {address: dict(figures) for address, figures in earlier.items()}
    for address, figures in now.items():
        for check, count in figures.items():
            most.setdefault(address, {})[check] = max(count, earlier.get(address, {}).get(check, 0))
    if most != earlier:
        with contextlib.suppress(GpufleetError):  # A full disk must not cost the verdict.
            store.save(machine, store.LINKS, {"gpus": _identity(host), "most": most})


def _identity(host: Host) -> dict[str, str | None]:
    return {gpu.pci_address: gpu.uuid for gpu in host.working_gpus}
