"""A GPU's state as it is stored, in the words of a request, so that restoring it is an ordinary plan.

It is by PCI address. UUIDs are no key, since they change when a GPU is replaced or a cloud instance moves.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, TypedDict, Union

from .._host.model.gpu import Gpu, slots_of
from .._host.model.host import Host

# The clocks that we have locked since the driver was loaded, by address. No driver can read them back.
# By PCI address.
LockedClocks = Mapping[str, object]

SETTINGS = ("persistence_mode", "power_limit", "application_clocks", "locked_clocks", "compute_mode")
# By the names in SETTINGS.
SavedSettings = dict[str, Union[bool, float, str, list[int]]]


class SavedInstance(TypedDict):
    profile: str
    start: int
    compute_slices: list[int]


class SavedMig(TypedDict, total=False):
    """Without `instances` it is of the mode alone."""

    enabled: bool
    instances: list[SavedInstance]


class SavedGpu(TypedDict, total=False):
    device_id: str | None
    mig: SavedMig
    settings: SavedSettings


Saved = Mapping[str, SavedGpu]


def saved_mig(gpu: Gpu) -> SavedMig:
    if not gpu.mig.current:
        return {"enabled": False}
    instances: list[SavedInstance] = [
        {"profile": slot.profile.name, "start": slot.start, "compute_slices": list(slot.compute)}
        for slot in slots_of(gpu)
    ]
    return {"enabled": True, "instances": instances}


def saved_settings(gpu: Gpu, locked: LockedClocks, names: Iterable[str] = SETTINGS) -> SavedSettings:
    values = {name: current_setting(gpu, name, locked) for name in names}
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in values.items() if value is not None
    }


def saved_host(host: Host, locked: LockedClocks) -> dict[str, SavedGpu]:
    """All that a reboot or a reload would lose."""
    return {gpu.pci_address: _saved_gpu(gpu, locked) for gpu in host.gpus if gpu.error is None}


def _saved_gpu(gpu: Gpu, locked: LockedClocks) -> SavedGpu:
    saved: SavedGpu = {"device_id": gpu.device_id, "settings": saved_settings(gpu, locked)}
    if gpu.instances is not None or gpu.mig.current is False:
        saved["mig"] = saved_mig(gpu)
    return saved


def why_not_restorable(host: Host, address: str, entry: SavedGpu) -> str | None:
    gpu = next((gpu for gpu in host.gpus if gpu.pci_address == address), None)
    if gpu is None:
        return f"There is no GPU at {address} any more."
    if gpu.device_id != entry.get("device_id"):
        return f"The GPU at {address} is another model now ({gpu.device_id}, not {entry.get('device_id')})."
    return f"{gpu.label} does not answer: {gpu.error}." if gpu.error else None


def current_setting(gpu: Gpu, name: str, locked: LockedClocks) -> Any:
    return locked.get(gpu.pci_address) if name == "locked_clocks" else getattr(gpu.settings, name)
