"""Resets GPUs. The caller holds the lock, and has just seen that the host is idle."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence

from ...._host import store, systemd
from ...._host.driver_state import fabric_service
from ...._host.fabric_starts import note_fresh
from ...._host.holders import describe_holders
from ...._host.model.consent import Consent
from ...._host.model.errors import IN_USE, DeviceError, GpufleetError
from ...._host.model.gpu import Gpu, named
from ...._host.services import stopped, with_own_services
from ...._host.session import Session


def reset_each(session: Session, gpus: Sequence[Gpu], consent: Consent) -> None:
    consent = with_own_services(session.machine, consent)
    with contextlib.ExitStack() as restarts:
        for gpu in gpus:
            _reset(session, [gpu], (*consent.stop_services, "nvidia-persistenced"), restarts)


@contextlib.contextmanager
def all_reset(session: Session, gpus: Sequence[Gpu], consent: Consent) -> Iterator[None]:
    """In NVIDIA's order. The body starts Fabric Manager, and the services that were in the way follow it."""
    machine, manager = session.machine, fabric_service(session.machine)
    with contextlib.ExitStack() as restarts:
        restarts.enter_context(stopped(session, with_own_services(machine, consent).stop_services))
        if systemd.is_active(machine, manager):
            systemd.control(machine, "stop", manager)
        _reset(session, gpus, ("nvidia-imex", "nvidia-persistenced"), restarts)
        note_fresh(machine)
        yield


def _reset(session: Session, gpus: Sequence[Gpu], services: Sequence[str], restarts: contextlib.ExitStack) -> None:
    """Services are stopped only once one of them is in the way, since the other GPUs may lose their settings then."""
    addresses = [gpu.pci_address for gpu in gpus]
    try:
        try:
            session.gpus.reset(*addresses)
        except DeviceError as error:
            if error.code != IN_USE or not restarts.enter_context(stopped(session, services)):
                raise
            session.gpus.reset(*addresses)
    except DeviceError as error:
        holders = "".join(f" {describe_holders(session.machine, gpu)}" for gpu in gpus if error.code == IN_USE)
        raise GpufleetError(f"{named(gpu.label for gpu in gpus)} could not be reset: {error}.{holders}") from error
    for address in addresses:
        store.forget_clocks(session.machine, address)
