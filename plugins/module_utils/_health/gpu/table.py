"""The checks of each GPU, in their order. Both back ends and the judging go by this one list."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..._host.backend import Fields
from ..._host.model.errors import FUNCTION_NOT_FOUND, NOT_SUPPORTED, reason_for
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..model.advice import FOR_BREAKDOWN
from ..model.finding import HOST, Advice, Finding
from . import links, memory, state
from .base import GpuCheck, NvmlGpu, Readings, SmiGpu, Subject

GPU_CHECKS: tuple[GpuCheck[Any], ...] = (
    *(state.RECOVERY, links.FABRIC_HEALTH, links.NVLINK, links.PCIE),
    *(memory.ECC, memory.SRAM, memory.ROW_REMAPPING, memory.RETIRED_PAGES),
    *(state.SLOWDOWN, state.LICENSE),
)
_ABSENT = (reason_for(NOT_SUPPORTED), reason_for(FUNCTION_NOT_FOUND))
_LOOK_AGAIN = Advice("Check again as root, and look at `nvidia-smi -q`.")


def read_gpu(source: NvmlGpu | SmiGpu) -> Readings:
    def read(check: GpuCheck[Any]) -> Any:
        reader = (lambda: check.from_nvml(source)) if isinstance(source, NvmlGpu) else (lambda: check.from_smi(source))
        return fields.get(check.name, reader)

    fields = Fields()
    values = {check.name: value for check in GPU_CHECKS if (value := read(check)) is not None}
    unreadable = {name: why for name, why in fields.unavailable.items() if why not in _ABSENT}
    return Readings(values, unreadable, Fields().get("temperature", lambda: state.temperature_of(source)))


def check_gpus(host: Host, readings: Mapping[str, Readings]) -> Iterator[Finding]:
    """For each check, a finding for every GPU that has a problem, or else one pass."""
    gpus = [(gpu, readings[gpu.pci_address]) for gpu in host.working_gpus if gpu.pci_address in readings]
    for check in GPU_CHECKS:
        values = [(gpu, read.values[check.name]) for gpu, read in gpus if check.name in read.values]
        found = [
            _unread(check, gpu, read.unreadable[check.name]) for gpu, read in gpus if check.name in read.unreadable
        ]
        for gpu, value in values:
            peers = [theirs for peer, theirs in values if peer.device_id == gpu.device_id]
            if problem := check.judge(value, Subject(host, gpu, peers)):
                found.append(
                    Finding(check.name, gpu.label, problem.status, f"{gpu.label} {problem.words}.", *problem.advice)
                )
        passed = check.passed if values else "Does not apply: no GPU reports it, as it is set up."
        yield from found or [Finding(check.name, HOST, "pass", passed)]


def _unread(check: GpuCheck[Any], gpu: Gpu, why: str) -> Finding:
    message = f"The {check.name} check could not run on {gpu.label}: {why}."
    if why in FOR_BREAKDOWN:
        return Finding(check.name, gpu.label, "failure", message, *FOR_BREAKDOWN[why])
    return Finding(check.name, gpu.label, "warning", message, *_LOOK_AGAIN)
