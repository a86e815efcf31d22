"""Answers to device.c. Each method returns the reply's values, and at most one string."""

from __future__ import annotations

from gpusim import errors, mig
from gpusim.driver import JOB_MIB, Driver, bus_id, find_compute_instance, find_instance, is_at
from gpusim.errors import DeviceError
from gpusim.state import ComputeInstance, Gpu, GpuInstance

GPU, INSTANCE, COMPUTE_INSTANCE, MIG_DEVICE = 1, 2, 3, 4
NO_INSTANCE = 0xFFFFFFFF
# Where each of NVML's clock types is in the driver's lists: graphics, SM, memory and video.
CLOCK_POSITIONS = (1, 1, 0, 2)
Values = list[int | str]


def handle(kind: int, gpu: Gpu, instance: GpuInstance | None = None, compute: ComputeInstance | None = None) -> int:
    """A handle says all that is needed to find its object, so it outlives the coprocess that made it."""
    return kind << 56 | gpu.minor << 48 | (instance.serial if instance else 0) << 8 | (compute.id if compute else 0)


def kind_of(value: int) -> int:
    return value >> 56


def minor_of(value: int, kind: int = GPU) -> int:
    if kind_of(value) != kind:
        raise DeviceError(errors.INVALID_ARGUMENT)
    return value >> 48 & 0xFF


def as_switch(mode: int) -> bool:
    if mode not in (0, 1):
        raise DeviceError(errors.INVALID_ARGUMENT)
    return bool(mode)


def _clock(clocks: list[int], clock_type: int) -> Values:
    if clock_type >= len(CLOCK_POSITIONS):
        raise DeviceError(errors.INVALID_ARGUMENT)
    if CLOCK_POSITIONS[clock_type] >= len(clocks):
        raise DeviceError(errors.NOT_SUPPORTED)
    return [clocks[CLOCK_POSITIONS[clock_type]]]


class DeviceCalls:
    def __init__(self, driver: Driver) -> None:
        self.driver = driver

    def _instance(self, value: int, kind: int = INSTANCE) -> tuple[Gpu, GpuInstance]:
        gpu = self.driver.gpu(minor_of(value, kind))
        return gpu, find_instance(gpu, value >> 8 & 0xFFFFFFFF)

    def _compute(self, value: int, kind: int) -> tuple[Gpu, GpuInstance, ComputeInstance]:
        gpu, instance = self._instance(value, kind)
        return gpu, instance, find_compute_instance(instance, value & 0xFF)

    def initialise(self) -> None:
        """The server checks the driver before every call, so nothing is left to do."""

    def driver_version(self) -> Values:
        return [self.driver.version]

    def nvml_version(self) -> Values:
        return [f"{self.driver.cuda // 1000}.{self.driver.version}"]

    def cuda_version(self) -> Values:
        return [self.driver.cuda]

    def process_name(self, pid: int) -> Values:
        for client in self.driver.state.clients:
            if client.pid == pid:
                return [client.name]
        raise DeviceError(errors.NOT_FOUND)

    def count(self) -> Values:
        return [len(self.driver.gpus())]

    def by_index(self, index: int) -> Values:
        if index >= len(self.driver.gpus()):
            raise DeviceError(errors.INVALID_ARGUMENT)
        return [handle(GPU, self.driver.gpu(self.driver.gpus()[index].minor))]

    def by_uuid(self, uuid: str) -> Values:
        for gpu in self.driver.gpus():
            if gpu.uuid == uuid:
                return [handle(GPU, self.driver.gpu(gpu.minor))]
            for instance, compute in mig.devices(gpu):
                if compute.uuid == uuid:
                    return [handle(MIG_DEVICE, self.driver.gpu(gpu.minor), instance, compute)]
        raise DeviceError(errors.NOT_FOUND)

    def by_address(self, address: str) -> Values:
        for gpu in self.driver.gpus():
            if is_at(gpu, address):
                return [handle(GPU, self.driver.gpu(gpu.minor))]
        raise DeviceError(errors.NOT_FOUND)

    def name(self, device: int) -> Values:
        if kind_of(device) == MIG_DEVICE:
            gpu, instance, compute = self._compute(device, MIG_DEVICE)
            return [f"{gpu.type.name} MIG {mig.compute_profile_by_id(gpu, instance, compute.profile_id).name}"]
        return [self.driver.gpu(minor_of(device)).type.name]

    def uuid(self, device: int) -> Values:
        if kind_of(device) == MIG_DEVICE:
            return [self._compute(device, MIG_DEVICE)[2].uuid]
        return [self.driver.gpu(minor_of(device)).uuid]

    def identity(self, device: int) -> Values:
        gpu = self.driver.gpu(minor_of(device))
        return [self.driver.index(gpu.minor), gpu.minor, *gpu.type.capability, self.driver.state.virtual]

    def pci(self, device: int) -> Values:
        gpu = self.driver.gpu(minor_of(device))
        ids = [number << 16 | 0x10DE for number in (gpu.type.device_id, gpu.type.subsystem_id)]
        return [bus_id(gpu), int(gpu.address[5:7], 16), int(gpu.address[8:10], 16), *ids]

    def memory(self, device: int) -> Values:
        if kind_of(device) == MIG_DEVICE:
            return [mib << 20 for mib in self.driver.instance_memory_mib(*self._instance(device, MIG_DEVICE))]
        return [mib << 20 for mib in self.driver.memory_mib(minor_of(device))]

    def processes(self, device: int, kind: int) -> Values:
        if kind_of(device) == MIG_DEVICE:
            gpu, instance, compute = self._compute(device, MIG_DEVICE)
            here = (instance.id, compute.id)
            jobs = [job for job in self.driver.jobs(gpu.minor) if (job.instance_id, job.compute_instance_id) == here]
        else:
            jobs = self.driver.jobs(minor_of(device))
        values: Values = []
        for job in jobs:
            if job.kind == chr(kind):
                ids = [NO_INSTANCE if each is None else each for each in (job.instance_id, job.compute_instance_id)]
                values += [job.pid, JOB_MIB << 20, *ids]
        return values

    def ecc_mode(self, device: int) -> Values:
        return [*self.driver.ecc_mode(minor_of(device))]

    def set_ecc(self, device: int, mode: int) -> None:
        self.driver.set_ecc(minor_of(device), as_switch(mode))

    def persistence(self, device: int) -> Values:
        return [self.driver.gpu(minor_of(device), "persistence").persistence]

    def set_persistence(self, device: int, mode: int) -> None:
        self.driver.set_persistence(minor_of(device), as_switch(mode))

    def compute_mode(self, device: int) -> Values:
        return [self.driver.gpu(minor_of(device), "compute-mode").compute_mode]

    def set_compute_mode(self, device: int, mode: int) -> None:
        self.driver.set_compute_mode(minor_of(device), mode)

    def power(self, device: int) -> Values:
        current, least, default, most = self.driver.power_limits_mw(minor_of(device))
        return [current, default, least, most]

    def set_power_limit(self, device: int, limit: int) -> None:
        self.driver.set_power_limit(minor_of(device), limit)

    def clock(self, device: int, clock_type: int) -> Values:
        return _clock(self.driver.current_clocks(minor_of(device)), clock_type)

    def max_clock(self, device: int, clock_type: int) -> Values:
        return _clock(self.driver.max_clocks(minor_of(device)), clock_type)

    def applications_clock(self, device: int, clock_type: int, default: int) -> Values:
        return _clock(self.driver.applications_clocks(minor_of(device), default=bool(default)), clock_type)

    def set_applications_clocks(self, device: int, memory: int, graphics: int) -> None:
        self.driver.set_applications_clocks(minor_of(device), [memory, graphics])

    def reset_applications_clocks(self, device: int) -> None:
        self.driver.set_applications_clocks(minor_of(device), None)

    def lock_clocks(self, device: int, least: int, most: int) -> None:
        self.driver.set_locked_clocks(minor_of(device), [least, most])

    def unlock_clocks(self, device: int) -> None:
        self.driver.set_locked_clocks(minor_of(device), None)
