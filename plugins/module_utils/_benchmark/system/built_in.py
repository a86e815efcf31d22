"""Runs the built-in workload on all devices at once: a process for each, and every sample taken in step."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.worker import Worker
from ..model.series import COMPUTE, HOST_TO_DEVICE, MEMORY_BANDWIDTH, Device, Series
from .workload import Workload

# Clocks take a moment to rise from idle.
_UNCOUNTED = 3


def run_built_in(
    machine: Machine, devices: Sequence[Device], samples: int, timeout: float
) -> tuple[list[Series], dict[str, str]]:
    """The series of the devices that finished, and what went wrong on each of the others, by UUID."""
    errors: dict[str, str] = {}
    measured = []
    # Each child holds the pipes of those before it, so they must end in reverse. All are forked before any thread.
    with contextlib.ExitStack() as stack:
        workers = {}
        for device in devices:
            build = functools.partial(Workload, device.uuid, _nearby_cpus(machine, device))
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
        for metric in (MEMORY_BANDWIDTH, HOST_TO_DEVICE, COMPUTE):
            measured.append((metric, [on_all("sample", metric) for _sample in range(_UNCOUNTED + samples)]))
        on_all("verify")
    series = [
        Series(device, metric, tuple(taken[device.uuid] for taken in rounds[_UNCOUNTED:]))
        for device in devices
        if device.uuid not in errors
        for metric, rounds in measured
    ]
    return series, errors


def _nearby_cpus(machine: Machine, device: Device) -> set[int]:
    listing = machine.value(f"/sys/bus/pci/devices/{device.gpu.pci_address}/local_cpulist") or ""
    spans = re.findall(r"(\d+)(?:-(\d+))?", listing)
    return {cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)}
