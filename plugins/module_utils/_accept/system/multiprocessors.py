"""How many SMs a device has. Only CUDA tells that of a whole GPU."""

from __future__ import annotations

import contextlib
import functools

from ..._benchmark.model.series import devices_of
from ..._host.cuda import Cuda
from ..._host.driver_files import load_libraries
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.session import Session
from ..._host.worker import Worker

_MULTIPROCESSOR_COUNT = 16


def count_multiprocessors(session: Session, host: Host) -> dict[str, int]:
    """By the device's shape. One that CUDA does not answer for is left out."""
    session.gpus.close()  # The child would inherit the way to the session's worker.
    devices = (device for gpu in host.working_gpus if not gpu.error for device in devices_of(gpu))
    counts = {}
    for shape, device in {each.shape: each for each in devices}.items():
        build = functools.partial(_open, session.machine, device.uuid)
        with contextlib.suppress(GpufleetError), contextlib.closing(Worker(build, session.timeout)) as cuda:
            counts[shape] = cuda.get("cuDeviceGetAttribute", _MULTIPROCESSOR_COUNT, cuda.get("cuDeviceGet", 0))
    return counts


def _open(machine: Machine, uuid: str) -> Cuda:
    machine.name_as_worker()
    load_libraries(machine)
    return Cuda([uuid])
