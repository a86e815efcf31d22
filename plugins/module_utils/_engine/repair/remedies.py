"""The remedies that need no reboot. The caller holds the lock, and has just seen that the host is idle."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._host import store
from ..._host.holders import describe_holders
from ..._host.model.consent import Consent
from ..._host.model.errors import IN_USE, DeviceError, GpufleetError
from ..._host.model.gpu import Gpu
from ..._host.services import stopped
from ..._host.session import Session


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
