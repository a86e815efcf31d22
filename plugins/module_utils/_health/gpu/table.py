"""The checks of each GPU, in their order. Both back ends and the judging go by this one list."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from ..._host.backend import Fields
from ..._host.model.errors import FUNCTION_NOT_FOUND, NOT_FOUND, NOT_SUPPORTED, reason_for
from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import Host
from ..model.advice import FOR_BREAKDOWN
from ..model.finding import HOST, Advice, Finding
from . import inforom, links, memory, pcie, state
from .base import Figures, GpuCheck, NvmlGpu, Readings, SmiGpu, Subject

GPU_CHECKS: tuple[GpuCheck[Any], ...] = (
    *(state.RECOVERY, links.FABRIC_HEALTH, links.NVLINK, pcie.PCIE),
    *(memory.ECC, memory.SRAM, memory.ROW_REMAPPING, memory.RETIRED_PAGES, memory.REPAIRS, inforom.INFOROM),
    *(state.SLOWDOWN, state.LICENSE),
)
_ABSENT = (reason_for(NOT_SUPPORTED), reason_for(FUNCTION_NOT_FOUND))
_VANISHED = Readings(unreadable={check.name: reason_for(NOT_FOUND) for check in GPU_CHECKS})
_LOOK_AGAIN = Advice("Check again as root, and look at `nvidia-smi -q`.")


def read_gpu(source: NvmlGpu | SmiGpu) -> Readings:
    def read(check: GpuCheck[Any]) -> Any:
        reader = (lambda: check.from_nvml(source)) if isinstance(source, NvmlGpu) else (lambda: check.from_smi(source))
        return fields.get(check.name, reader)

    fields = Fields()
    values = {check.name: value for check in GPU_CHECKS if (value := read(check)) is not None}
    unreadable = {name: why for name, why in fields.unavailable.items() if why not in _ABSENT}
    return Readings(values, unreadable, Fields().get("temperature", lambda: state.temperature_of(source)))


def check_gpus(host: Host, readings: Mapping[str, Readings], earlier: Figures | None = None) -> Iterator[Finding]:
    """For each check, a finding for every GPU that has a problem, or else one pass."""
    gpus = [(gpu, readings.get(gpu.pci_address, _VANISHED)) for gpu in host.working_gpus if not gpu.error]
    for check in GPU_CHECKS:
        found = [
            _unread(check, gpu, read.unreadable[check.name]) for gpu, read in gpus if check.name in read.unreadable
        ]
        subjects = _subjects(check, host, readings, earlier or {})
        for value, subject in subjects:
            if problem := check.judge(value, subject):
                label = subject.gpu.label
                found.append(Finding(check.name, label, problem.status, f"{label} {problem.words}.", *problem.advice))
        yield from found or [Finding(check.name, HOST, "pass", _passed(check, subjects))]


def figures_to_remember(host: Host, readings: Mapping[str, Readings]) -> Figures:
    figures: dict[str, dict[str, int]] = {}
    for check in GPU_CHECKS:
        for value, subject in _subjects(check, host, readings, {}):
            if check.to_remember and (count := check.to_remember(value, subject)):
                figures.setdefault(subject.gpu.pci_address, {})[check.name] = count
    return figures


def _subjects(
    check: GpuCheck[Any], host: Host, readings: Mapping[str, Readings], earlier: Figures
) -> list[tuple[Any, Subject]]:
    """The GPUs that have a reading for this check, each after its reading."""

    def value_of(gpu: Gpu, read: Readings) -> Any:
        is_silent = gpu.mig.current or check.name in read.unreadable
        is_expected = gpu.device_id in telling or check.name in earlier.get(gpu.pci_address, {})
        return read.values.get(check.name, check.when_gone if is_expected and not is_silent else None)

    answering = [gpu for gpu in host.working_gpus if gpu.pci_address in readings]
    telling = {gpu.device_id for gpu in answering if check.name in readings[gpu.pci_address].values}
    if any(gpu.mig.current for gpu in host.gpus):  # nvidia-smi refuses that GPU, and may not list those after it.
        telling.clear()
    values = [(gpu, value) for gpu in answering if (value := value_of(gpu, readings[gpu.pci_address])) is not None]

    def subject(gpu: Gpu) -> Subject:
        peers = [theirs for peer, theirs in values if peer.device_id == gpu.device_id]
        return Subject(host, gpu, peers, earlier.get(gpu.pci_address, {}).get(check.name, 0))

    return [(value, subject(gpu)) for gpu, value in values]


def _passed(check: GpuCheck[Any], subjects: list[tuple[Any, Subject]]) -> str:
    if not subjects:
        return "Does not apply: no GPU reports it, as it is set up."
    labels: dict[str, list[str]] = {}
    for value, subject in subjects:
        if check.seen:
            labels.setdefault(check.seen(value, subject), []).append(subject.gpu.label)
    said = (
        f"{'Each GPU' if len(each) == len(subjects) > 1 else listed(each)}: {seen}." for seen, each in labels.items()
    )
    return " ".join((check.passed, *said))


def _unread(check: GpuCheck[Any], gpu: Gpu, why: str) -> Finding:
    message = f"The {check.name} check could not run on {gpu.label}: {why}."
    if why in FOR_BREAKDOWN:
        return Finding(check.name, gpu.label, "failure", message, *FOR_BREAKDOWN[why])
    return Finding(check.name, gpu.label, "warning", message, *_LOOK_AGAIN)
