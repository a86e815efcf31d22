"""A GPU's state as it is stored, in the words of a request, so that restoring it is an ordinary plan.

By PCI address: `{"device_id": ..., "mig": <a layout entry>, "settings": <a settings entry>}`. UUIDs are no key, since
they change when a GPU is replaced or a cloud instance moves.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

from .._host.model.gpu import Gpu, slots_of
from .._host.model.host import Host

# The clocks that we have locked since the driver was loaded, by address. No driver can read them back.
LockedClocks = Mapping[str, Any]

SETTINGS = ("persistence_mode", "power_limit", "application_clocks", "locked_clocks", "compute_mode")
Saved = Mapping[str, Mapping[str, Any]]


def saved_mig(gpu: Gpu) -> dict[str, Any]:
    if not gpu.mig.current:
        return {"enabled": False}
    instances = [
        {"profile": slot.profile.name, "start": slot.start, "compute_slices": list(slot.compute)}
        for slot in slots_of(gpu)
    ]
    return {"enabled": True, "instances": instances}


def saved_settings(gpu: Gpu, locked: LockedClocks, names: Iterable[str] = SETTINGS) -> dict[str, Any]:
    values = {name: current_setting(gpu, name, locked) for name in names}
    return {
        name: list(value) if isinstance(value, tuple) else value for name, value in values.items() if value is not None
    }


def saved_host(host: Host, locked: LockedClocks) -> dict[str, dict[str, Any]]:
    """All that a reboot or a reload would lose."""
    return {
        gpu.pci_address: {
            "device_id": gpu.device_id,
            "settings": saved_settings(gpu, locked),
            **({"mig": saved_mig(gpu)} if gpu.instances is not None or gpu.mig.current is False else {}),
        }
        for gpu in host.gpus
        if gpu.error is None
    }


def why_not_restorable(host: Host, address: str, entry: Mapping[str, Any]) -> str | None:
    gpu = next((gpu for gpu in host.gpus if gpu.pci_address == address), None)
    if gpu is None:
        return f"There is no GPU at {address} any more."
    if gpu.device_id != entry.get("device_id"):
        return f"The GPU at {address} is another model now ({gpu.device_id}, not {entry.get('device_id')})."
    return f"{gpu.label} does not answer: {gpu.error}." if gpu.error else None


def current_setting(gpu: Gpu, name: str, locked: LockedClocks) -> Any:
    return locked.get(gpu.pci_address) if name == "locked_clocks" else getattr(gpu.settings, name)
