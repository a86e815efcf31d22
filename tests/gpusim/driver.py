"""The simulated driver as one caller sees it. nvidia-smi and NVML both go through it, so they share every rule."""

from __future__ import annotations

import os

from gpusim import errors, mig
from gpusim.errors import DeviceError
from gpusim.lifecycle import clients_of, close_unused, driver_gpus, forget_volatile, has_switches
from gpusim.machine import Machine
from gpusim.state import Client, ComputeInstance, Gpu, GpuInstance, Profile, State

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import TypeVar

    Result = TypeVar("Result")

CUDA_BY_BRANCH = {
    450: 11000, 470: 11040, 510: 11060, 515: 11070, 520: 11080,
    525: 12000, 530: 12010, 535: 12020, 545: 12030, 550: 12040, 555: 12050, 560: 12060, 570: 12080, 575: 12090,
    580: 13000, 590: 13010, 595: 13020, 610: 13030, 615: 13040, 620: 13050,
}  # fmt: skip
FIELD_GROUPS = (
    "memory", "ecc", "mig", "power", "clocks", "processes", "persistence", "compute-mode", "fabric", "health",
)  # fmt: skip
FABRIC_UNSUPPORTED, FABRIC_NOT_STARTED, FABRIC_IN_PROGRESS, FABRIC_COMPLETED = range(4)
JOB_MIB = 1024
RESERVED_MIB = 480
PERSISTENCE_NOTICE = (
    "NVRM: Persistence mode is deprecated and will be removed in a future release. "
    "Please use nvidia-persistenced instead.\n"
)


def find_instance(gpu: Gpu, serial: int) -> GpuInstance:
    for instance in gpu.instances:
        if instance.serial == serial:
            return instance
    raise DeviceError(errors.INVALID_ARGUMENT)


def find_compute_instance(instance: GpuInstance, compute_id: int) -> ComputeInstance:
    for compute in instance.compute_instances:
        if compute.id == compute_id:
            return compute
    raise DeviceError(errors.INVALID_ARGUMENT)


def bus_id(gpu: Gpu) -> str:
    return f"0000{gpu.address.upper()}"


def is_at(gpu: Gpu, address: str) -> bool:
    """Whether `address` is the GPU's PCI address, in any case and with a domain of any width, or none."""
    domain, _, rest = address.lower().rpartition(gpu.address[5:])
    return not rest and address.lower().endswith(gpu.address[5:]) and domain.strip("0") in ("", ":")


def _log_old_persistence_mode(state: State) -> None:
    """While the daemon runs, the library asks it and not the module."""
    served = any(client.name == "nvidia-persistenced" for client in state.clients)
    if not served and PERSISTENCE_NOTICE not in state.kernel_log.rpartition("NVRM: loading")[2]:
        state.kernel_log += PERSISTENCE_NOTICE


class Driver:
    """Methods take a GPU's minor number, which never changes, and raise DeviceError."""

    def __init__(self, machine: Machine, library: str, interface: str) -> None:
        self.machine = machine
        self.version = library
        self.branch = int(library[:3])
        self.interface = interface
        self.refresh()

    def refresh(self) -> None:
        self.state = self.machine.read()
        close_unused(self.state)

    def initialise(self) -> None:
        if self.state.module is None or not self.state.gpus:
            raise DeviceError(errors.DRIVER_NOT_LOADED)
        if self.state.module != self.version:
            raise DeviceError(errors.VERSION_MISMATCH)

    @property
    def cuda(self) -> int:
        return max((cuda for branch, cuda in CUDA_BY_BRANCH.items() if branch <= self.branch), default=10020)

    def gpus(self) -> list[Gpu]:
        return driver_gpus(self.state)

    def index(self, minor: int) -> int:
        return [gpu.minor for gpu in self.gpus()].index(minor)

    def gpu(self, minor: int, group: str = "") -> Gpu:
        """The GPU, if it answers questions about that group of fields."""
        gpu = next((each for each in self.gpus() if each.minor == minor), None)
        if gpu is None or gpu.lost:
            raise DeviceError(errors.GPU_IS_LOST)
        if group and gpu.read_error:
            raise DeviceError(gpu.read_error)
        if group in self.state.faults.failing_reads:
            raise DeviceError(self.state.faults.failing_reads[group])
        return gpu

    def require_privilege(self) -> None:
        if self.state.faults.unprivileged or (self.state.booted and os.geteuid() != 0):
            raise DeviceError(errors.NO_PERMISSION)

    def memory_mib(self, minor: int) -> list[int]:
        """Total, reserved, used and free."""
        gpu = self.gpu(minor, "memory")
        total = gpu.type.memory_mib - gpu.type.ecc_cost_mib * gpu.ecc
        used = JOB_MIB * sum(client.is_job for client in clients_of(self.state, gpu))
        return [total, RESERVED_MIB, used, total - RESERVED_MIB - used]

    def instance_memory_mib(self, gpu: Gpu, instance: GpuInstance) -> list[int]:
        total = mig.profile_by_id(gpu, instance.profile_id).memory_mib
        used = JOB_MIB * sum(job.is_job and job.instance_id == instance.id for job in clients_of(self.state, gpu))
        return [total, 0, used, total - used]

    def jobs(self, minor: int) -> list[Client]:
        return [client for client in clients_of(self.state, self.gpu(minor, "processes")) if client.is_job]

    def ecc_mode(self, minor: int) -> list[bool]:
        gpu = self.gpu(minor, "ecc")
        if not gpu.type.has_ecc:
            raise DeviceError(errors.NOT_SUPPORTED)
        return [gpu.ecc, gpu.ecc_pending]

    def mig_mode(self, minor: int) -> list[bool]:
        gpu = self.gpu(minor, "mig")
        if not gpu.type.profiles:
            raise DeviceError(errors.NOT_SUPPORTED)
        return [gpu.mig, gpu.mig_pending]

    def power_limits_mw(self, minor: int) -> list[int]:
        """Current, least, default and most."""
        gpu = self.gpu(minor, "power")
        least, default, most = (watts * 1000 for watts in gpu.type.watts)
        return [gpu.power_limit_mw or default, least, default, most]

    def max_clocks(self, minor: int) -> list[int]:
        """Memory, graphics and video, as with the other clocks."""
        kind = self.gpu(minor, "clocks").type
        return [*kind.max_clocks, kind.family.video_clocks[1]]

    def is_working(self, gpu: Gpu) -> bool:
        return any(client.is_job for client in clients_of(self.state, gpu))

    def current_clocks(self, minor: int) -> list[int]:
        gpu = self.gpu(minor, "clocks")
        (memory, most), family, working = gpu.type.max_clocks, gpu.type.family, self.is_working(gpu)
        floor, ceiling = gpu.locked_clocks or (0, most)
        graphics = max(ceiling if working else floor, family.lowest_graphics_clock)
        return [memory, min(most, graphics), family.video_clocks[working]]

    def supported_clocks(self, minor: int) -> dict[int, range]:
        """The graphics clocks that go with each memory clock, the highest first."""
        kind = self.gpu(minor).type
        memory, most = kind.max_clocks
        graphics = range(most, kind.family.lowest_graphics_clock - 1, -15)
        return dict.fromkeys([memory, *kind.lower_memory_clocks], graphics)

    def supported_graphics_clocks(self, minor: int, memory: int) -> range:
        if memory not in self.supported_clocks(minor):
            raise DeviceError(errors.NOT_FOUND)
        return self.supported_clocks(minor)[memory]

    def applications_clocks(self, minor: int, *, default: bool = False) -> list[int]:
        gpu = self.gpu(minor, "clocks")
        if self.branch >= 590:
            raise DeviceError(errors.DEPRECATED)
        defaults = [gpu.type.max_clocks[0], gpu.type.default_graphics_clock]
        return defaults if default else gpu.applications_clocks or defaults

    def fabric_state(self, minor: int) -> int:
        gpu = self.gpu(minor, "fabric")
        if not gpu.type.reports_fabric or self.state.nvlink_disabled:
            return FABRIC_UNSUPPORTED
        waiting = has_switches(self.state) and not self.state.fabric_manager
        return gpu.fabric_state or (FABRIC_IN_PROGRESS if waiting else FABRIC_COMPLETED)

    def lists_profiles(self, gpu: Gpu) -> bool:
        """With MIG off, Hopper was seen to do so on 580, and Rubin on 615."""
        return bool(gpu.type.profiles) and (
            gpu.mig or self.branch >= (580 if gpu.type.architecture == "Hopper" else 615)
        )

    def profiles(self, minor: int) -> list[Profile]:
        gpu = self.gpu(minor)
        if not self.lists_profiles(gpu):
            raise DeviceError(errors.NOT_SUPPORTED)
        return gpu.type.profiles

    def instances(self, minor: int) -> list[GpuInstance]:
        gpu = self.gpu(minor)
        if not gpu.mig:
            raise DeviceError(errors.NOT_SUPPORTED)
        self.require_privilege()
        return gpu.instances

    def _write(self, minor: int, action: str, rule: Callable[[State, Gpu], Result], **details: object) -> Result:
        """Log a write and apply it. A rule checks before it changes anything, so a refused write has no effect."""
        if self.state.booted and os.geteuid() != 0:
            raise DeviceError(errors.NO_PERMISSION)  # this user can write neither the state nor the log
        code = errors.SUCCESS
        with self.machine.change(render=False) as self.state:
            try:
                self.require_privilege()
                gpu = self.gpu(minor)
                if gpu.read_error and (action, gpu.read_error) != ("reset", errors.RESET_REQUIRED):
                    raise DeviceError(gpu.read_error)
                self._fail_if_due()
                result = rule(self.state, gpu)
            except DeviceError as error:
                code = error.code
            index = next((index for index, each in enumerate(self.gpus()) if each.minor == minor), None)
            self.machine.append_log("gpu", action=action, gpu=index, **details, via=self.interface, code=code)
        if code:
            raise DeviceError(code)
        return result

    def _fail_if_due(self) -> None:
        faults = self.state.faults
        if faults.writes_until_failure:
            faults.writes_until_failure -= 1
        elif faults.failures_left:
            faults.failures_left -= 1
            raise DeviceError(faults.failure_code)

    def _set(self, minor: int, field: str, value: object, valid: Callable[[Gpu], bool] = lambda _: True) -> None:
        def rule(state: State, gpu: Gpu) -> None:
            if field == "applications_clocks" and self.branch >= 590:
                raise DeviceError(errors.DEPRECATED)
            if field == "compute_mode" and value and gpu.mig:
                raise DeviceError(errors.NOT_SUPPORTED)
            if not valid(gpu):
                raise DeviceError(errors.INVALID_ARGUMENT)
            setattr(gpu, field, value)
            if field == "persistence" and value:
                _log_old_persistence_mode(state)
            gpu.last_writer = os.getppid() if self.interface == "nvml" else os.getpid()

        self._write(minor, f"set_{field}", rule, value=value)

    def set_ecc(self, minor: int, enabled: bool) -> None:
        def rule(_: State, gpu: Gpu) -> None:
            if gpu.refuses_ecc:
                raise DeviceError(errors.NOT_SUPPORTED)
            gpu.ecc_pending = enabled

        self._write(minor, "set_ecc", rule, value=enabled)

    def set_mig(self, minor: int, enabled: bool) -> int:
        return self._write(minor, "set_mig", lambda state, gpu: mig.set_mode(state, gpu, enabled), value=enabled)

    def set_persistence(self, minor: int, enabled: bool) -> None:
        self._set(minor, "persistence", enabled)

    def set_compute_mode(self, minor: int, mode: int) -> None:
        self._set(minor, "compute_mode", mode, lambda _: mode in (0, 2, 3))

    def set_power_limit(self, minor: int, limit: int) -> None:
        self._set(minor, "power_limit_mw", limit, lambda gpu: gpu.type.watts[0] <= limit / 1000 <= gpu.type.watts[2])

    def set_locked_clocks(self, minor: int, clocks: list[int] | None) -> None:
        self._set(minor, "locked_clocks", clocks, lambda _: clocks is None or clocks[0] <= clocks[1])

    def set_applications_clocks(self, minor: int, clocks: list[int] | None) -> None:
        def valid(gpu: Gpu) -> bool:
            if clocks is None or clocks == [gpu.type.max_clocks[0], gpu.type.default_graphics_clock]:
                return True
            return clocks[1] in self.supported_clocks(minor).get(clocks[0], ())

        self._set(minor, "applications_clocks", clocks, valid)

    def reset(self, minor: int, *, with_all: bool = False) -> None:
        """A reset applies Ampere's pending MIG mode. Pending ECC waits for a reboot."""

        def rule(state: State, gpu: Gpu) -> None:
            if clients_of(state, gpu):
                raise DeviceError(errors.IN_USE)
            if not (mig.can_reset(state) or (with_all and state.reset_allowed)):
                raise DeviceError(errors.NOT_SUPPORTED)
            if not state.faults.reset_ineffective:
                forget_volatile(gpu)
                gpu.mig = gpu.mig_pending

        self._write(minor, "reset", rule, **({"with_all": True} if with_all else {}))

    def create_instance(self, minor: int, profile_id: int, placement: tuple[int, int] | None) -> GpuInstance:
        def rule(state: State, gpu: Gpu) -> GpuInstance:
            return mig.create_instance(state, gpu, profile_id, placement)

        start = placement[0] if placement else None
        return self._write(minor, "create_instance", rule, profile_id=profile_id, start=start)

    def destroy_instance(self, minor: int, instance: GpuInstance) -> None:
        def rule(state: State, gpu: Gpu) -> None:
            mig.destroy_instance(state, gpu, find_instance(gpu, instance.serial))

        self._write(minor, "destroy_instance", rule, profile_id=instance.profile_id, start=instance.start)

    def create_compute_instance(self, minor: int, instance: GpuInstance, profile_id: int) -> ComputeInstance:
        from gpusim import caps  # most processes start faster without it

        def rule(_: State, gpu: Gpu) -> ComputeInstance:
            created = mig.create_compute_instance(gpu, find_instance(gpu, instance.serial), profile_id)
            for file in caps.device_files(gpu, instance, created).values():
                caps.create(self.machine, file)
            return created

        return self._write(minor, "create_compute_instance", rule, profile_id=profile_id, start=instance.start)

    def destroy_compute_instance(self, minor: int, instance: GpuInstance, compute: ComputeInstance) -> None:
        def rule(state: State, gpu: Gpu) -> None:
            parent = find_instance(gpu, instance.serial)
            mig.destroy_compute_instance(state, gpu, parent, find_compute_instance(parent, compute.id))

        self._write(minor, "destroy_compute_instance", rule, profile_id=compute.profile_id, start=instance.start)
