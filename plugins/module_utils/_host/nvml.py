"""The NVML back end. It runs in a worker process."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from .backend import Fields, Reading
from .driver_files import load_libraries
from .machine import Machine
from .model.errors import FUNCTION_NOT_FOUND, INVALID_ARGUMENT, NOT_FOUND, NOT_SUPPORTED, DeviceError, reason_for
from .model.gpu import (
    COMPUTE_MODES,
    Gpu,
    GpuSettings,
    Instance,
    Limits,
    MigDevice,
    MigProfile,
    Mode,
    Process,
    legible,
    pci_address,
)
from .nvml_binding import Binding
from .nvml_structs import FabricInfo, ProcessInfo

T = TypeVar("T")
_MIB = 2**20
_NO_INSTANCE = 0xFFFFFFFF
_MOST_PROCESSES = _LONGEST_PATH = 4096
_GRAPHICS_CLOCK, _MEMORY_CLOCK = 0, 2
_FABRIC_STATES = {1: "not_started", 2: "in_progress", 3: "completed"}
# An older binding knows fewer profiles than the driver has, so its own counts are only a floor.
_INSTANCE_PROFILES, _COMPUTE_PROFILES = 18, 9


class Nvml:
    def __init__(self, machine: Machine, lent: bytes | None = None) -> None:
        machine.name_as_worker()
        self._nvml = Binding(machine, lent)
        self._types = self._nvml.module
        load_libraries(machine)
        self._nvml.Init()

    def read(self, addresses: Sequence[str]) -> Reading:
        gpus = {}
        for index in range(self._nvml.DeviceGetCount()):
            with contextlib.suppress(DeviceError):  # Asked for again below, by address.
                gpu = self._gpu(self._nvml.DeviceGetHandleByIndex(index))
                gpus[gpu.pci_address] = gpu
        for address in set(addresses) - set(gpus):
            try:
                gpus[address] = self._gpu(self._handle(address))
            except DeviceError as error:
                gpus[address] = Gpu(address, error=reason_for(error.code))
        cuda = Fields().get("cuda", self._nvml.SystemGetCudaDriverVersion)
        return Reading(cuda and f"{cuda // 1000}.{cuda % 1000 // 10}", tuple(gpus.values()))

    def read_serials(self, addresses: Sequence[str]) -> dict[str, str]:
        serials = {}
        for address in addresses:
            with contextlib.suppress(DeviceError):
                serials[address] = self._nvml.DeviceGetSerial(self._handle(address))
        return serials

    def each(self, read: Callable[[Binding, Any, Gpu], T], gpus: Sequence[Gpu]) -> dict[str, T]:
        """Further readings, by PCI address, which then need no start of the driver of their own."""
        return {gpu.pci_address: read(self._nvml, self._handle(gpu.pci_address), gpu) for gpu in gpus}

    def set_ecc(self, address: str, enabled: bool) -> None:
        self._nvml.DeviceSetEccMode(self._handle(address), int(enabled))

    def set_mig_mode(self, address: str, enabled: bool) -> None:
        self._nvml.DeviceSetMigMode(self._handle(address), int(enabled))

    def create_instance(self, address: str, profile: MigProfile, start: int) -> int:
        placement = self._types.c_nvmlGpuInstancePlacement_t(start, profile.size)
        made = self._nvml.DeviceCreateGpuInstanceWithPlacement(
            self._handle(address), profile.id, ctypes.byref(placement)
        )
        return int(self._nvml.GpuInstanceGetInfo(made).id)

    def destroy_instance(self, address: str, instance_id: int) -> None:
        self._nvml.GpuInstanceDestroy(self._instance(address, instance_id))

    def create_device(self, address: str, instance_id: int, slices: int) -> None:
        instance = self._instance(address, instance_id)
        offered = _offered(
            max(_COMPUTE_PROFILES, self._types.NVML_COMPUTE_INSTANCE_PROFILE_COUNT),
            lambda number: self._nvml.GpuInstanceGetComputeInstanceProfileInfo(instance, number, 0),
        )
        fitting = [info for info in offered if info.sliceCount == slices]
        if not fitting:
            raise DeviceError(NOT_SUPPORTED, f"no compute profile has {slices} slices")
        best = max(fitting, key=lambda info: (info.instanceCount, info.multiprocessorCount))
        self._nvml.GpuInstanceCreateComputeInstance(instance, best.id)

    def destroy_device(self, address: str, instance_id: int, compute_instance_id: int) -> None:
        instance = self._instance(address, instance_id)
        self._nvml.ComputeInstanceDestroy(self._nvml.GpuInstanceGetComputeInstanceById(instance, compute_instance_id))

    def set_persistence_mode(self, address: str, enabled: bool) -> None:
        self._nvml.DeviceSetPersistenceMode(self._handle(address), int(enabled))

    def set_power_limit(self, address: str, watts: float) -> None:
        self._nvml.DeviceSetPowerManagementLimit(self._handle(address), round(watts * 1000))

    def set_compute_mode(self, address: str, mode: int) -> None:
        self._nvml.DeviceSetComputeMode(self._handle(address), mode)

    def set_locked_clocks(self, address: str, clocks: tuple[int, int] | None) -> None:
        if clocks:
            self._nvml.DeviceSetGpuLockedClocks(self._handle(address), *clocks)
        else:
            self._nvml.DeviceResetGpuLockedClocks(self._handle(address))

    def set_application_clocks(self, address: str, clocks: tuple[int, int]) -> None:
        self._nvml.DeviceSetApplicationsClocks(self._handle(address), *clocks)

    def _handle(self, address: str) -> Any:
        return self._nvml.DeviceGetHandleByPciBusId(address.encode())

    def _instance(self, address: str, instance_id: int) -> Any:
        return self._nvml.DeviceGetGpuInstanceById(self._handle(address), instance_id)

    def _gpu(self, handle: Any) -> Gpu:
        nvml, fields = self._nvml, Fields()
        pci = nvml.DeviceGetPciInfo(handle)
        mig = fields.get("mig", lambda: Mode(*map(bool, nvml.DeviceGetMigMode(handle)))) or Mode()
        profiles = None if mig.current is None else fields.get("mig.profiles", lambda: self._profiles(handle))
        return Gpu(
            pci_address=pci_address(pci.busId),
            device_id=f"{pci.pciDeviceId >> 16:04x}",
            subsystem_id=f"{pci.pciSubSystemId >> 16:04x}",
            index=nvml.DeviceGetIndex(handle),
            uuid=nvml.DeviceGetUUID(handle),
            minor=fields.get("minor", lambda: nvml.DeviceGetMinorNumber(handle)),
            name=fields.get("name", lambda: nvml.DeviceGetName(handle)),
            compute_capability=fields.get(
                "compute_capability", lambda: "{}.{}".format(*nvml.DeviceGetCudaComputeCapability(handle))
            ),
            memory_mib=fields.get("memory_mib", lambda: self._memory(handle)),
            passthrough=fields.get("passthrough", lambda: nvml.DeviceGetVirtualizationMode(handle) in (1, 2)),
            fabric_state=fields.get("fabric_state", lambda: self._fabric_state(handle)),
            processes=fields.get("processes", lambda: self._processes(handle)),
            ecc=fields.get("ecc", lambda: Mode(*map(bool, nvml.DeviceGetEccMode(handle)))) or Mode(),
            mig=mig,
            profiles=profiles,
            instances=fields.get("mig.instances", lambda: self._instances(handle)) if mig.current else None,
            mig_devices=self._mig_devices(handle) if mig.current else (),
            settings=self._settings(handle, fields),
            limits=self._limits(handle, fields),
            unavailable=fields.unavailable,
        )

    def _memory(self, handle: Any) -> int:
        return int(self._nvml.DeviceGetMemoryInfo(handle).total) // _MIB

    def _fabric_state(self, handle: Any) -> str:
        info = FabricInfo()
        try:
            self._nvml.direct("DeviceGetGpuFabricInfo", handle, ctypes.byref(info))
        except DeviceError as error:
            raise DeviceError(NOT_SUPPORTED if error.code == FUNCTION_NOT_FOUND else error.code) from None
        if info.state not in _FABRIC_STATES:
            raise DeviceError(NOT_SUPPORTED)
        state = _FABRIC_STATES[info.state]
        return "failed" if state == "completed" and info.status else state

    def _processes(self, handle: Any) -> tuple[Process, ...]:
        found = []
        for kind in ("Compute", "Graphics", "MPSCompute"):
            count = ctypes.c_uint(_MOST_PROCESSES)
            infos = (ProcessInfo * count.value)()
            try:
                self._nvml.direct(f"DeviceGet{kind}RunningProcesses_v3", handle, ctypes.byref(count), infos)
            except DeviceError as error:
                if error.code != NOT_SUPPORTED or kind == "Compute":
                    raise
            else:
                found += infos[: count.value]
        return tuple(dict.fromkeys(self._process(info) for info in found))

    def _process_name(self, pid: int) -> str:
        name = ctypes.create_string_buffer(_LONGEST_PATH)
        self._nvml.direct("SystemGetProcessName", pid, name, len(name))
        return legible(name.value.decode(errors="replace"))

    def _process(self, info: Any) -> Process:
        name = Fields().get("name", lambda: self._process_name(info.pid))
        if info.gpuInstanceId == _NO_INSTANCE:
            return Process(info.pid, name)
        return Process(info.pid, name, info.gpuInstanceId, info.computeInstanceId)

    def _profile_infos(self, handle: Any) -> list[Any]:
        count = max(_INSTANCE_PROFILES, self._types.NVML_GPU_INSTANCE_PROFILE_COUNT)
        infos = _offered(count, lambda number: self._nvml.DeviceGetGpuInstanceProfileInfo(handle, number))
        if not infos:
            raise DeviceError(NOT_SUPPORTED)
        return infos

    def _profiles(self, handle: Any) -> tuple[MigProfile, ...]:
        def profile(info: Any) -> MigProfile:
            placements = _fill(
                self._types.c_nvmlGpuInstancePlacement_t,
                self._nvml.DeviceGetGpuInstancePossiblePlacements,
                handle,
                info.id,
            )
            return MigProfile(
                name=_profile_name(info.name),
                id=info.id,
                max_instances=info.instanceCount,
                starts=tuple(sorted(placement.start for placement in placements)),
                size=placements[0].size,
                memory_gib=round(info.memorySizeMB / 1024, 2),
            )

        return tuple(profile(info) for info in self._profile_infos(handle))

    def _instances(self, handle: Any) -> tuple[Instance, ...]:
        instances = []
        for profile in self._profile_infos(handle):
            for found in _fill(self._types.c_nvmlGpuInstance_t, self._nvml.DeviceGetGpuInstances, handle, profile.id):
                info = self._nvml.GpuInstanceGetInfo(found)
                instances.append(
                    Instance(info.id, _profile_name(profile.name), info.placement.start, info.placement.size)
                )
        return tuple(instances)

    def _mig_devices(self, handle: Any) -> tuple[MigDevice, ...]:
        devices = []
        for index in range(self._nvml.DeviceGetMaxMigDeviceCount(handle)):
            try:
                devices.append(self._mig_device(index, self._nvml.DeviceGetMigDeviceHandleByIndex(handle, index)))
            except DeviceError as error:
                if error.code != NOT_FOUND:
                    raise
        return tuple(devices)

    def _mig_device(self, index: int, handle: Any) -> MigDevice:
        return MigDevice(
            index=index,
            uuid=self._nvml.DeviceGetUUID(handle),
            profile=_profile_name(self._nvml.DeviceGetName(handle)),
            gpu_instance_id=self._nvml.DeviceGetGpuInstanceId(handle),
            compute_instance_id=self._nvml.DeviceGetComputeInstanceId(handle),
            memory_mib=Fields().get("memory_mib", lambda: self._memory(handle)),
        )

    def _settings(self, handle: Any, fields: Fields) -> GpuSettings:
        nvml = self._nvml
        return GpuSettings(
            persistence_mode=fields.get(
                "settings.persistence_mode", lambda: bool(nvml.DeviceGetPersistenceMode(handle))
            ),
            power_limit=fields.get("settings.power_limit", lambda: nvml.DeviceGetPowerManagementLimit(handle) / 1000),
            compute_mode=fields.get(
                "settings.compute_mode", lambda: COMPUTE_MODES.get(nvml.DeviceGetComputeMode(handle))
            ),
            application_clocks=fields.get(
                "settings.application_clocks",
                lambda: (
                    nvml.DeviceGetApplicationsClock(handle, _MEMORY_CLOCK),
                    nvml.DeviceGetApplicationsClock(handle, _GRAPHICS_CLOCK),
                ),
            ),
        )

    def _limits(self, handle: Any, fields: Fields) -> Limits:
        nvml = self._nvml
        return Limits(
            power_min=fields.get(
                "limits.power_min", lambda: nvml.DeviceGetPowerManagementLimitConstraints(handle)[0] / 1000
            ),
            power_max=fields.get(
                "limits.power_max", lambda: nvml.DeviceGetPowerManagementLimitConstraints(handle)[1] / 1000
            ),
            power_default=fields.get(
                "limits.power_default", lambda: nvml.DeviceGetPowerManagementDefaultLimit(handle) / 1000
            ),
            graphics_clock_max=fields.get(
                "limits.graphics_clock_max", lambda: nvml.DeviceGetMaxClockInfo(handle, _GRAPHICS_CLOCK)
            ),
            graphics_clock_default=fields.get(
                "limits.graphics_clock_default", lambda: nvml.DeviceGetDefaultApplicationsClock(handle, _GRAPHICS_CLOCK)
            ),
            memory_clock_max=fields.get(
                "limits.memory_clock_max", lambda: nvml.DeviceGetMaxClockInfo(handle, _MEMORY_CLOCK)
            ),
        )


def _offered(count: int, ask: Any) -> list[Any]:
    """The answers for those profile numbers that this GPU and this driver know."""
    infos = []
    for number in range(count):
        try:
            infos.append(ask(number))
        except DeviceError as error:
            if error.code not in (NOT_SUPPORTED, INVALID_ARGUMENT):
                raise
    return infos


def _fill(element: Any, call: Any, *arguments: object) -> list[Any]:
    """NVML's list calls write into an array of the caller's. No GPU has nearly this many of anything."""
    count = ctypes.c_uint(32)
    array = (element * count.value)()
    call(*arguments, array, ctypes.byref(count))
    return list(array[: count.value])


def _profile_name(name: str) -> str:
    return name.rpartition("MIG ")[2]
