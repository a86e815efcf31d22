"""What `gpusim inject` can do to a host's GPU layer. A fault's options are its function's parameters."""

import inspect
from collections.abc import Callable

from gpusim import errors, health_faults, lifecycle, rdma
from gpusim.create import move_disk
from gpusim.driver import FIELD_GROUPS
from gpusim.errors import SimulatorError
from gpusim.fault_options import error_code, gpu_at, number, one_of
from gpusim.machine import Machine
from gpusim.state import Client, Faults, Gpu, GpuInstance, State

JOB_KINDS = {"compute": "C", "graphics": "G", "mps": "M"}


def _instance(gpu: Gpu, start: str) -> GpuInstance:
    for instance in gpu.instances:
        if instance.start == number(start):
            return instance
    raise SimulatorError(f"no instance starts at {start}; the starts are {[each.start for each in gpu.instances]}")


def _require_module(state: State) -> None:
    if state.module is None:
        raise SimulatorError("nothing can use a GPU while no module is loaded")


def busy(
    state: State, gpu: str, start: str = "", ci: str = "", name: str = "python3", kind: str = "compute", pid: str = ""
) -> None:
    _require_module(state)
    device = gpu_at(state, gpu)
    job = Client(
        name=name,
        pid=number(pid) if pid else lifecycle.next_pid(state),
        is_job=True,
        minors=[device.minor],
        kind=JOB_KINDS[one_of(kind, list(JOB_KINDS))],
    )
    if start or device.mig:
        if not device.instances:
            raise SimulatorError(f"GPU {gpu} has no instance to run a job on")
        instance = _instance(device, start) if start else min(device.instances, key=lambda each: each.start)
        ids = [str(compute.id) for compute in instance.compute_instances]
        if not ids:
            raise SimulatorError(f"the instance at {instance.start} has no compute instance to run a job on")
        job.instance_id, job.compute_instance_id = instance.id, int(one_of(ci or ids[0], ids))
    state.clients.append(job)


def idle(state: State, gpu: str = "") -> None:
    """End the jobs, on one GPU or all. Holders stay."""
    minors = [each.minor for each in ([gpu_at(state, gpu)] if gpu else state.gpus)]
    state.clients = [client for client in state.clients if not (client.is_job and client.minors[0] in minors)]


def holder(state: State, name: str, gpu: str = "", start: str = "", pid: str = "") -> None:
    _require_module(state)
    client = lifecycle.add_holder(state, name, number(pid) if pid else None)
    if gpu or start:
        client.minors = [gpu_at(state, gpu or "0").minor]
    if start:
        client.instance_id = _instance(gpu_at(state, gpu or "0"), start).id


def release(state: State, name: str = "") -> None:
    state.clients = [client for client in state.clients if client.is_job or name not in ("", client.name)]


def lost(state: State, gpu: str) -> None:
    gpu_at(state, gpu).lost = True


def missing(state: State, gpu: str) -> None:
    gpu_at(state, gpu).missing = True


def off_bus(state: State, gpu: str) -> None:
    state.gpus.remove(gpu_at(state, gpu))


def vfio(state: State, gpu: str) -> None:
    gpu_at(state, gpu).taken_by = "vfio-pci"


def excluded(state: State, gpu: str) -> None:
    gpu_at(state, gpu).excluded = True


def virtual_functions(state: State, gpu: str, count: str = "4") -> None:
    gpu_at(state, gpu).virtual_functions = int(one_of(count, list("1234")))


def wsl(state: State) -> None:
    """Windows has the GPUs, and Linux sees none on its bus."""
    unloaded(state)
    state.kernel, state.gpus = "6.6.87.2-microsoft-standard-WSL2", []


def ecc_unsupported(state: State, gpu: str) -> None:
    gpu_at(state, gpu).refuses_ecc = True


def fail_write(state: State, nth: str, count: str = "1", code: str = str(errors.UNKNOWN)) -> None:
    if number(nth) < 1:
        raise SimulatorError("nth counts from 1")
    state.faults.writes_until_failure = int(nth) - 1
    state.faults.failures_left = -1 if count == "all" else number(count)
    state.faults.failure_code = error_code(code)


def field_error(state: State, field: str = "memory", code: str = str(errors.NO_PERMISSION)) -> None:
    state.faults.failing_reads[one_of(field, list(FIELD_GROUPS))] = error_code(code)


def unloaded(state: State) -> None:
    state.clients = []
    state.fabric_manager = False
    lifecycle.unload_module(state)


def fabric_down(state: State) -> None:
    lifecycle.set_fabric_manager(state, False)


def hang(state: State, seconds: str = "3600") -> None:
    if not seconds.replace(".", "", 1).isdigit():
        raise SimulatorError(f"'{seconds}' is not a number of seconds")
    state.faults.hang_seconds = float(seconds)


def crash(state: State) -> None:
    state.faults.crash = True


def unprivileged(state: State) -> None:
    state.faults.unprivileged = True


def reset_ineffective(state: State) -> None:
    state.faults.reset_ineffective = True


def needs_reset(state: State) -> None:
    state.faults.needs_reset = True


def drop_pending(state: State) -> None:
    state.faults.drop_pending = True


def pending_exit(state: State, code: str = "255") -> None:
    state.faults.pending_exit = number(code)


def clear(state: State) -> None:
    """Repair the hardware. Jobs, holders and the module stay as they are."""
    state.faults = Faults(failing_reads={})
    for gpu in state.gpus:
        gpu.lost = gpu.missing = gpu.refuses_ecc = False
        health_faults.repair(gpu)


_FUNCTIONS: list[Callable[..., None]] = [
    *(busy, idle, holder, release, lost, missing, off_bus, vfio, excluded, virtual_functions, wsl),
    *(ecc_unsupported, fail_write, field_error, unloaded, fabric_down),
    *(hang, crash, unprivileged, reset_ineffective, needs_reset, drop_pending, pending_exit, clear),
    *health_faults.FUNCTIONS,
    *rdma.FAULTS,
    move_disk,
]
FAULTS = {function.__name__.replace("_", "-"): function for function in _FUNCTIONS}


def inject(machine: Machine, fault: str, options: dict[str, str]) -> None:
    signature = inspect.signature(FAULTS[fault])
    try:
        signature.bind(None, **options)
    except TypeError as error:
        names = ", ".join(list(signature.parameters)[1:]) or "none"
        raise SimulatorError(f"{fault}: {error}; its options are: {names}") from None
    with machine.change() as state:
        FAULTS[fault](state, **options)
