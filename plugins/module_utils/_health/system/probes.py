"""Asks the driver, CUDA and the kernel how the GPUs are. Nothing here disturbs a job."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._host import store
from ..._host.cuda import Cuda, CudaError
from ..._host.driver_files import load_libraries
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.host import Host
from ..._host.session import Session
from ..._host.worker import Worker
from ..gpu.base import Readings
from ..rules.host import CudaProbe
from .backends import SmiHealth, read_through_nvml
from .kernel_log import gather_log


def take_readings(session: Session, host: Host) -> dict[str, Readings]:
    """By PCI address, through the back end that observed the host, which is left open."""
    if isinstance(backend := session.gpus.open(), Worker):
        return dict(backend.each(read_through_nvml, [gpu for gpu in host.gpus if not gpu.error]))
    return SmiHealth(session.machine, session.timeout).health(host.gpus)


def read_health(session: Session, host: Host) -> dict[str, Readings] | str:
    """A text says why there is no answer."""
    try:
        with contextlib.closing(session.gpus):
            return take_readings(session, host)
    except GpufleetError as error:
        return str(error).rstrip(".")


def probe_cuda(machine: Machine, uuids: Sequence[str], timeout: float) -> CudaProbe:
    def initialise() -> Cuda:
        machine.name_as_worker()
        load_libraries(machine)
        return Cuda(uuids)

    try:
        with contextlib.closing(Worker(initialise, timeout)) as worker:
            return CudaProbe(len(uuids), worker.device_count())
    except GpufleetError as error:
        return CudaProbe(len(uuids), error=str(error), code=error.code if isinstance(error, CudaError) else None)


def read_kernel_log(machine: Machine, timeout: float) -> str | None:
    """The driver's messages of this boot."""
    log = gather_log(machine, timeout)
    return None if log is None else str(log)


def read_resets(machine: Machine) -> dict[str, float]:
    """The driver logs no reset, so a repair notes how far the log had come. By PCI address, for this boot."""
    with contextlib.suppress(Refused):  # A repair names the damaged file.
        attempts = (store.load(machine, store.REPAIRS) or {"attempts": []})["attempts"]
        ours = (each.get("resets", {}) for each in attempts if each["boot_id"] == machine.boot_id())
        return {address: stamp for resets in ours for address, stamp in resets.items()}
    return {}
