"""Asks the driver, CUDA and the kernel how the GPUs are. Nothing here disturbs a job, or raises for a sick host."""

from __future__ import annotations

import contextlib
import functools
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
from .backends import NvmlHealth, SmiHealth

# The kernel's own buffer wraps around, and not every host has a journal, so both are read.
_KERNEL_LOGS = (
    ("dmesg",),
    ("journalctl", "--dmesg", "--boot", "--quiet", "--output=short-monotonic", "--grep=NVRM: |SXid "),
)


def read_health(session: Session, host: Host) -> dict[str, Readings] | str:
    """By PCI address, through the back end that observed the host. A text says why there is no answer."""
    machine, timeout = session.machine, session.timeout
    try:
        if host.backend != "nvml":
            return SmiHealth(machine, timeout).health(host.gpus)
        with contextlib.closing(
            Worker(functools.partial(NvmlHealth, machine, session.gpus.lent_binding), timeout)
        ) as worker:
            return dict(worker.health(host.gpus))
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
    """Of the logs of this boot that can be read, the one that has the most of the driver's messages."""
    logs = []
    for command in _KERNEL_LOGS:
        with contextlib.suppress(GpufleetError):
            done = machine.run(command, timeout=timeout)
            if done.rc == 0 and done.stdout:
                logs.append(done.stdout)
    return max(logs, key=lambda log: log.count("NVRM: ") + log.count("SXid "), default=None)


def read_resets(machine: Machine) -> dict[str, float]:
    """The driver logs no reset, so a repair notes how far the log had come. By PCI address, for this boot."""
    with contextlib.suppress(Refused):  # A repair names the damaged file.
        attempts = (store.load(machine, store.REPAIRS) or {"attempts": []})["attempts"]
        ours = (each.get("resets", {}) for each in attempts if each["boot_id"] == machine.boot_id())
        return {address: stamp for resets in ours for address, stamp in resets.items()}
    return {}
