"""Reads the whole host. A broken driver or GPU is a finding, not a failure."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from . import gpu_operator
from .backend import Reading
from .driver_state import read_driver, read_fabric, read_means
from .gpu_access import GpuAccess
from .holders import find_holders, find_tenants, vfio_files
from .machine import Machine
from .model.catalogue import model_of
from .model.errors import (
    BREAKDOWNS,
    DRIVER_NOT_LOADED,
    LIBRARY_NOT_FOUND,
    NO_PERMISSION,
    VERSION_MISMATCH,
    DeviceError,
    GpufleetError,
    NoProgram,
    Refused,
    reason_for,
)
from .model.gpu import Gpu
from .model.host import GPU_OPERATOR, UNPACKAGED, DriverState, Fabric, Host, PciDevice
from .model.purpose import with_purpose
from .pci import read_pci
from .platform import read_platform


def observe(machine: Machine, access: GpuAccess, stop_services: Collection[str], expected_gpus: int | None) -> Host:
    """A holder that belongs to one of `stop_services` is not work."""
    pci = read_pci(machine)
    on_bus = {device.address: device for device in pci if device.is_gpu}
    driver, reading = _ask(machine, access, read_driver(machine), list(on_bus))
    found = {address: Gpu(address, error=driver.error) for address in on_bus}
    found.update((gpu.pci_address, _condemned(gpu)) for gpu in (reading.gpus if reading else ()))
    some_answer = any(gpu.error is None for gpu in found.values())
    gpus = [_complete(machine, gpu, on_bus.get(address), driver, some_answer) for address, gpu in sorted(found.items())]
    return Host(
        platform=read_platform(machine, pci, expected_gpus),
        driver=driver,
        fabric=_as_gpus_show(read_fabric(machine, pci), gpus),
        gpus=tuple(_with_work(machine, gpus, driver, stop_services)) if gpus else (),
        pci=pci,
        boot_id=machine.boot_id(),
        backend=access.name if reading else None,
        means=read_means(machine),
        kernel=machine.value("/proc/sys/kernel/osrelease") or None,
    )


def _as_gpus_show(fabric: Fabric, gpus: list[Gpu]) -> Fabric:
    """A GPU that has joined the fabric did so under a Fabric Manager, whatever the host's records say."""
    is_down = fabric.required and fabric.manager_version and fabric.manager_active is False
    has_run = is_down and any(gpu.fabric_state == "completed" for gpu in gpus)
    return replace(fabric, needs_reset=True) if has_run else fabric


def _ask(
    machine: Machine, access: GpuAccess, driver: DriverState, addresses: list[str]
) -> tuple[DriverState, Reading | None]:
    if driver.source == GPU_OPERATOR and gpu_operator.is_starting(machine):
        return replace(driver, status="starting", error="the GPU Operator's driver is not ready yet"), None
    if driver.source == GPU_OPERATOR and not (driver.loaded and driver.library):
        return replace(driver, status="not_loaded", error="the GPU Operator's driver has not come up"), None
    # A sandbox can offer a GPU's device files and show neither the module nor the bus.
    sandboxed = not addresses and machine.exists("/dev/nvidiactl")
    if driver.loaded is None and not sandboxed:
        # Asking would load the module, and reading must change nothing.
        return _unloaded(driver), None
    if driver.loaded and driver.library not in (None, driver.loaded):
        return _mismatched(driver), None
    try:
        reading = access.open().read(addresses)
    except Refused:
        raise
    except GpufleetError as error:
        code = error.code if isinstance(error, DeviceError) else None
        if code == VERSION_MISMATCH:
            return _mismatched(driver), None
        if code == DRIVER_NOT_LOADED and driver.source == GPU_OPERATOR:
            # Its device files are in its container, and only root makes them on the host.
            return replace(driver, status="unreadable", error="the driver's device files cannot be opened"), None
        if code == DRIVER_NOT_LOADED or driver.loaded is None:
            return _unloaded(driver), None
        if isinstance(error, NoProgram) and driver.library:
            return replace(driver, status="unreadable", error="the host has neither nvidia-smi nor nvidia-ml-py"), None
        lacking = isinstance(error, NoProgram) or code in (LIBRARY_NOT_FOUND, NO_PERMISSION)
        why = reason_for(LIBRARY_NOT_FOUND) if isinstance(error, NoProgram) else str(error).rstrip(".")
        return replace(driver, status="unreadable" if lacking else "unresponsive", error=why), None
    if driver.loaded and not driver.library:
        # Only the module's own library answers, so there is one, though no file's name tells.
        driver = replace(driver, library=driver.loaded, source=driver.source or UNPACKAGED)
    return replace(driver, status="ok", cuda=reading.cuda), reading


def _unloaded(driver: DriverState) -> DriverState:
    if driver.on_disk or driver.library:
        return replace(driver, status="not_loaded", error="the driver is installed, but its module is not loaded")
    return replace(driver, status="absent", error="no driver is installed")


def _mismatched(driver: DriverState) -> DriverState:
    error = f"driver/library version mismatch: module {driver.loaded} is loaded, and the library is {driver.library}"
    return replace(driver, status="mismatch", error=error)


def _condemned(gpu: Gpu) -> Gpu:
    """A GPU that is lost, or needs a reset, can still have a handle and a name."""
    return replace(gpu, error=gpu.error or next((why for why in BREAKDOWNS if why in gpu.unavailable.values()), None))


def _complete(machine: Machine, gpu: Gpu, device: PciDevice | None, driver: DriverState, some_answer: bool) -> Gpu:
    """Give an answering GPU one order on both back ends, and a silent one what the bus and the kernel know."""
    information = ""
    if gpu.error and device:
        information = machine.read(f"/proc/driver/nvidia/gpus/{gpu.pci_address}/information") or ""
        minor = re.search(r"^Device Minor:\s+(\d+)", information, re.M)
        uuid = re.search(r"^GPU UUID:\s+(GPU-[0-9a-f-]+)$", information, re.M)
        model = model_of(device.device)
        gpu = Gpu(
            *(gpu.pci_address, device.device, device.subsystem, gpu.index),
            minor=int(minor[1]) if minor else None,
            uuid=uuid[1] if uuid else None,
            name=model.name if model else gpu.name,
            compute_capability=model.compute_capability if model else None,
            error=gpu.error,
        )
    gpu = replace(
        gpu,
        profiles=gpu.profiles and tuple(sorted(gpu.profiles, key=lambda each: (each.slices, each.size, each.name))),
        instances=gpu.instances and tuple(sorted(gpu.instances, key=lambda instance: instance.start)),
        processes=gpu.processes and tuple(sorted(gpu.processes, key=lambda process: process.pid)),
    )
    excluded = re.search(r"^GPU Excluded:\s+Yes", information, re.M) is not None
    return with_purpose(gpu, device, driver, excluded=excluded, others_answer=some_answer) if device else gpu


def _with_work(machine: Machine, gpus: list[Gpu], driver: DriverState, stop_services: Collection[str]) -> Iterator[Gpu]:
    """Adds the work that the driver does not list. Where it cannot list any, open device files decide."""
    found = find_holders(machine)
    working = [each for each in found or () if not each.is_monitor and each.service not in stop_services]
    guests = [each for each in working if any(file.startswith("/dev/vfio/") for file in each.files)]
    # A job opens every GPU that it can see, and the list says which of them it uses.
    listed = {process.pid for gpu in gpus for process in gpu.processes or ()}
    tenants = list(find_tenants(machine, gpus))
    for gpu in gpus:
        passed_on = vfio_files(machine, gpu) if guests else set()
        holders = tuple(each.job for each in guests if each.files & passed_on)
        holders += tuple(tenant for address, tenant in tenants if address == gpu.pci_address)
        opened = tuple(each.job for each in working if each.holds(gpu))
        if gpu.processes is not None:
            yield replace(gpu, holders=holders + tuple(job for job in opened if job.pid not in listed))
        elif found is None and driver.status not in ("absent", "not_loaded"):
            yield replace(gpu, unavailable={**gpu.unavailable, "processes": "insufficient permissions"})
        else:
            yield replace(gpu, processes=opened, holders=holders)
