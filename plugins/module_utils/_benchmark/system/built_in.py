"""Runs the built-in workload on all devices at once: a process for each, and every sample taken in step."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..._health.gpu.pcie import PCIE, full_width, is_guest
from ..._health.system.probes import read_health
from ..._host.driver_files import load_libraries
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.session import Session
from ..._host.worker import Worker
from ..model.series import COMPUTE, HOST_TO_DEVICE, MEMORY_BANDWIDTH, Device, Series
from ..rules.floors import pcie_peak
from .workload import Workload

# Clocks take a moment to rise from idle.
_UNCOUNTED = 3


def run_built_in(
    session: Session, host: Host, devices: Sequence[Device], samples: int
) -> tuple[list[Series], dict[str, str]]:
    """The series of the devices that finished, and what went wrong on each of the others, by UUID."""
    machine, timeout, link_peaks = session.machine, session.timeout, _link_peaks(session, host, devices)
    errors: dict[str, str] = {}
    measured = []
    # Each child holds the pipes of those before it, so they must end in reverse. All are forked before any thread.
    with contextlib.ExitStack() as stack:
        workers = {}
        for device in devices:
            build = functools.partial(_workload, machine, device)
            workers[device.uuid] = stack.enter_context(contextlib.closing(Worker(build, timeout)))
        pool = stack.enter_context(ThreadPoolExecutor(len(devices)))

        def on_all(method: str, *arguments: object) -> dict[str, Any]:
            working = (uuid for uuid in workers if uuid not in errors)
            calls = {uuid: pool.submit(getattr(workers[uuid], method), *arguments) for uuid in working}
            answers = {}
            for uuid, call in calls.items():
                try:
                    answers[uuid] = call.result()
                except GpufleetError as error:
                    errors[uuid] = str(error)
            return answers

        on_all("prepare")
        peaks = {MEMORY_BANDWIDTH: on_all("memory_peak"), HOST_TO_DEVICE: link_peaks, COMPUTE: {}}
        for metric in (MEMORY_BANDWIDTH, HOST_TO_DEVICE, COMPUTE):
            measured.append((metric, [on_all("sample", metric) for _sample in range(_UNCOUNTED + samples)]))
        on_all("verify")
    series = [
        Series(
            device, metric, tuple(taken[device.uuid] for taken in rounds[_UNCOUNTED:]), peaks[metric].get(device.uuid)
        )
        for device in devices
        if device.uuid not in errors
        for metric, rounds in measured
    ]
    return series, errors


def _workload(machine: Machine, device: Device) -> Workload:
    load_libraries(machine, with_compilers=True)
    return Workload(device.uuid, _nearby_cpus(machine, device))


def _link_peaks(session: Session, host: Host, devices: Sequence[Device]) -> dict[str, Any]:
    """By UUID, with the lanes that the link should have."""
    readings, peaks = read_health(session, host), {}
    for device in devices:
        read = None if isinstance(readings, str) else readings.get(device.gpu.pci_address)
        if link := read and read.values.get(PCIE.name):
            lanes = full_width(link, host, device.gpu)
            peaks[device.uuid] = pcie_peak(link.generation, lanes, is_guest=is_guest(host, device.gpu))
    return peaks


def _nearby_cpus(machine: Machine, device: Device) -> set[int]:
    listing = machine.value(f"/sys/bus/pci/devices/{device.gpu.pci_address}/local_cpulist") or ""
    spans = re.findall(r"(\d+)(?:-(\d+))?", listing)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
