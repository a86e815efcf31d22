"""What GPUs keep and lose when the module is loaded or unloaded, a GPU is reset, or the host restarts."""

from __future__ import annotations

import os

from gpusim.errors import RESET_REQUIRED, SimulatorError
from gpusim.state import Client, Gpu, State

KERNEL_HOLDER = "nvidia_drm"
FIRST_PID = 4100
NODE_REBOOT = 2


def random_uuid(version: int) -> str:
    digits = os.urandom(16).hex()
    return f"{digits[:8]}-{digits[8:12]}-{version}{digits[13:16]}-a{digits[17:20]}-{digits[20:]}"


def keeps_mig_mode(gpu: Gpu) -> bool:
    """Ampere stores the mode on the board, and needs a reset to change it. Later GPUs do neither."""
    return gpu.type.architecture == "Ampere"


def default_flavour(state: State, version: str) -> str:
    architectures = {gpu.type.architecture for gpu in state.gpus}
    if "Volta" in architectures:
        return "proprietary"
    return "open" if int(version[:3]) >= 560 or architectures & {"Blackwell", "Rubin"} else "proprietary"


def driver_gpus(state: State) -> list[Gpu]:
    """The GPUs that the driver takes. A GPU's index is its place in this list."""
    unsupported = ("Pascal", "Volta") if state.flavour == "open" else ("Blackwell", "Rubin")
    present = (gpu for gpu in state.gpus if not (gpu.missing or gpu.taken_by or gpu.excluded))
    return [gpu for gpu in present if gpu.type.architecture not in unsupported]


def has_switches(state: State) -> bool:
    """Blackwell's are managed through network functions, and are not on the bus themselves."""
    return bool(state.nvswitches) or any("SW_MNG" in device.product_data for device in state.other_pci)


def clients_of(state: State, gpu: Gpu) -> list[Client]:
    return [client for client in state.clients if gpu.minor in client.minors]


def close_unused(state: State) -> None:
    """Without persistence mode, a GPU loses its settings when its last client closes it."""
    for gpu in (each for each in state.gpus if each.last_writer and not each.persistence):
        # The persistence daemon opens a GPU only to give it that mode.
        held = state.fabric_manager or any(client.name != "nvidia-persistenced" for client in clients_of(state, gpu))
        # An isolated light host has a /proc of its own, in which only `self` leads to the real one.
        if not (held or os.path.exists(f"/proc/self/../{gpu.last_writer}")):
            _forget_settings(gpu)


def _forget_settings(gpu: Gpu) -> None:
    gpu.compute_mode = 0
    gpu.power_limit_mw = gpu.locked_clocks = gpu.applications_clocks = gpu.last_writer = None


def forget_volatile(gpu: Gpu) -> None:
    _forget_settings(gpu)
    gpu.instances = []
    gpu.stale_fabric = False
    gpu.uncorrectable_errors = 0
    gpu.repair_pending = False
    gpu.repair_flags = [flag for flag in gpu.repair_flags or () if not flag.endswith("_pending")]
    gpu.read_error = 0 if gpu.read_error == RESET_REQUIRED else gpu.read_error
    gpu.recovery_action = gpu.recovery_action if gpu.recovery_action == NODE_REBOOT else 0
    if not keeps_mig_mode(gpu):
        gpu.mig = gpu.mig_pending = False


def banner(flavour: str, version: str) -> str:
    """How the module names itself, in the kernel's log and in /proc."""
    if flavour == "open":
        return f"NVIDIA UNIX Open Kernel Module for x86_64  {version}  Release Build  (builder@gpusim)"
    return f"NVIDIA UNIX x86_64 Kernel Module  {version}"


def load_module(state: State, version: str, flavour: str) -> None:
    if state.module is None:
        state.module, state.flavour = version, flavour
        state.kernel_log += "nvidia-nvlink: Nvlink Core is being initialized, major device number 241\n"
        state.kernel_log += f"NVRM: loading {banner(flavour, version)}\n"


def unload_module(state: State) -> None:
    users = [client.name for client in state.clients] + ["nv-fabricmanager"] * state.fabric_manager
    if users:
        raise SimulatorError(f"Module nvidia is in use by: {' '.join(users)}")
    state.module = None
    for gpu in state.gpus:
        forget_volatile(gpu)
        gpu.persistence = False


def power_cycle(state: State) -> None:
    state.clients = []
    state.fabric_manager = False
    unload_module(state)
    state.boot_id = random_uuid(4)
    state.kernel_log = ""
    for gpu in state.gpus:
        if state.faults.drop_pending:
            gpu.ecc_pending, gpu.mig_pending = gpu.ecc, gpu.mig
        gpu.ecc, gpu.mig = gpu.ecc_pending, gpu.mig_pending
        gpu.lost = False
        gpu.read_error = gpu.recovery_action = 0


def set_fabric_manager(state: State, running: bool) -> None:
    """From the H100 on, a GPU keeps what a Fabric Manager gave it, until it is reset or the module is unloaded."""
    if state.fabric_manager and not running:
        for gpu in driver_gpus(state):
            gpu.stale_fabric = gpu.type.reports_fabric
    state.fabric_manager = running


def has_multicast(state: State) -> bool:
    """Whether NCCL can set up NVLink multicast. Nothing that nvidia-smi or NVML reports tells."""
    return state.fabric_manager and not any(gpu.stale_fabric for gpu in driver_gpus(state))


def next_pid(state: State) -> int:
    return max([FIRST_PID, *(client.pid for client in state.clients)]) + 1


def add_holder(state: State, name: str, pid: int | None = None) -> Client:
    minors = [gpu.minor for gpu in driver_gpus(state)]
    holder = Client(name=name, pid=pid or next_pid(state), is_job=False, minors=minors)
    state.clients.append(holder)
    return holder
