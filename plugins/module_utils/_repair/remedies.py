"""The remedies that need no reboot. The caller holds the lock, and has just seen that the host is idle."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from .._host import store
from .._host.holders import describe_holders
from .._host.model.consent import Consent
from .._host.model.errors import IN_USE, DeviceError, GpufleetError
from .._host.model.gpu import Gpu
from .._host.model.host import Host
from .._host.services import stopped
from .._host.session import Session
from .._resources.boot.plan.saved import Saved
from .._resources.boot.plan.steps import unrecorded, without
from .._resources.boot.restore import restore
from .._resources.mig.owners import other_mig_owners
from .._resources.workloads.apply.refresh import refresh_handover


def reset(session: Session, gpus: Sequence[Gpu], consent: Consent) -> None:
    """Services are stopped only once one of them is in the way, since the other GPUs may lose their settings then."""
    with contextlib.ExitStack() as until_done:
        for gpu in gpus:
            try:
                try:
                    session.gpus.reset(gpu.pci_address)
                except DeviceError as error:
                    services = (*consent.stop_services, "nvidia-persistenced")
                    if error.code != IN_USE or not until_done.enter_context(stopped(session, services)):
                        raise
                    session.gpus.reset(gpu.pci_address)
            except DeviceError as error:
                holders = f" {describe_holders(session.machine, gpu)}" * (error.code == IN_USE)
                raise GpufleetError(f"{gpu.label} could not be reset: {error}.{holders}") from error
            store.forget_clocks(session.machine, gpu.pci_address)


def put_back(session: Session, host: Host, seen: Saved, consent: Consent) -> None:
    """What is recorded for boot, and what was `seen` of the rest before the repair."""
    saved = dict(store.load_saved(session.machine))
    for address, rest in unrecorded(seen, saved).items():
        entry = saved.get(address, rest)
        settings = {**entry.get("settings", {}), **rest.get("settings", {})}
        saved[address] = {**entry, **rest, "device_id": entry.get("device_id"), "settings": settings}
    owned = other_mig_owners(session.machine)
    saved = without(saved, {gpu.pci_address: ["mig"] for gpu in host.gpus if owned or gpu.instances})
    answering = {gpu.pci_address for gpu in host.gpus if not gpu.error}
    restore(session, {address: entry for address, entry in saved.items() if address in answering}, consent)
    refresh_handover(session)
