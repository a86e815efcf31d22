"""Reads the whole host. A broken driver or GPU is a finding, not a failure."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from dataclasses import replace

from .backend import Reading
from .driver_state import read_driver, read_fabric
from .gpu_access import GpuAccess
from .holders import Holder, find_holders
from .machine import Machine
from .model.catalogue import model_of
from .model.errors import DRIVER_NOT_LOADED, VERSION_MISMATCH, DeviceError, GpufleetError, Refused
from .model.gpu import Gpu
from .model.host import Driver, Host, PciDevice
from .pci import read_pci
from .platform import read_platform


def observe(machine: Machine, access: GpuAccess) -> Host:
    pci = read_pci(machine)
    on_bus = {device.address: device for device in pci if device.is_gpu}
    driver, reading = _ask(machine, access, read_driver(machine), list(on_bus))
    found = {address: Gpu(address, error=driver.error) for address in on_bus}
    found.update((gpu.pci_address, gpu) for gpu in (reading.gpus if reading else ()))
    holders = functools.cache(lambda: find_holders(machine))
    gpus = (_complete(machine, gpu, on_bus.get(address)) for address, gpu in sorted(found.items()))
    return Host(
        platform=read_platform(machine, pci),
        driver=driver,
        fabric=read_fabric(machine, pci),
        gpus=tuple(_with_processes(gpu, driver, holders) for gpu in gpus),
        pci=pci,
        boot_id=machine.boot_id(),
        backend=access.name if reading else None,
    )


def _ask(machine: Machine, access: GpuAccess, driver: Driver, addresses: list[str]) -> tuple[Driver, Reading | None]:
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
        if code == DRIVER_NOT_LOADED or driver.loaded is None:
            return _unloaded(driver), None
        return replace(driver, status="unresponsive", error=str(error).rstrip(".")), None
    return replace(driver, status="ok", cuda=reading.cuda), reading


def _unloaded(driver: Driver) -> Driver:
    if driver.on_disk or driver.library:
        return replace(driver, status="not_loaded", error="the driver is installed, but its module is not loaded")
    return replace(driver, status="absent", error="no driver is installed")


def _mismatched(driver: Driver) -> Driver:
    error = f"driver/library version mismatch: module {driver.loaded} is loaded, and the library is {driver.library}"
    return replace(driver, status="mismatch", error=error)


def _complete(machine: Machine, gpu: Gpu, device: PciDevice | None) -> Gpu:
    """Give an answering GPU one order on both back ends, and a silent one what the bus and the kernel know."""
    if gpu.error is None or device is None:
        return replace(
            gpu,
            profiles=gpu.profiles and tuple(sorted(gpu.profiles, key=lambda each: (each.slices, each.size, each.name))),
            instances=gpu.instances and tuple(sorted(gpu.instances, key=lambda instance: instance.start)),
            processes=gpu.processes and tuple(sorted(gpu.processes, key=lambda process: process.pid)),
        )
    information = machine.read(f"/proc/driver/nvidia/gpus/{gpu.pci_address}/information") or ""
    minor = re.search(r"^Device Minor:\s+(\d+)", information, re.M)
    uuid = re.search(r"^GPU UUID:\s+(GPU-[0-9a-f-]+)$", information, re.M)
    model = model_of(device.device)
    foreign = device.bound_to not in (None, "nvidia")
    return replace(
        gpu,
        device_id=device.device,
        subsystem_id=device.subsystem,
        minor=int(minor[1]) if minor else None,
        uuid=uuid[1] if uuid else None,
        name=model.name if model else None,
        compute_capability=model.compute_capability if model else None,
        error=f"it is bound to {device.bound_to}, not to nvidia" if foreign else gpu.error,
    )


def _with_processes(gpu: Gpu, driver: Driver, holders: Callable[[], tuple[Holder, ...] | None]) -> Gpu:
    """Where the driver cannot list processes, open device files decide."""
    if gpu.processes is not None:
        return gpu
    if driver.status in ("absent", "not_loaded"):
        return replace(gpu, processes=())
    found = holders()
    if found is None:
        return replace(gpu, unavailable={**gpu.unavailable, "processes": "insufficient permissions"})
    jobs = (holder.process for holder in found if holder.holds(gpu) and not holder.process.is_daemon)
    return replace(gpu, processes=tuple(jobs))
