"""Which stages a host can run, and what an all-reduce on it should reach."""

from __future__ import annotations

from ..._host.model.host import Host
from ..._host.model.versions import numeric
from ..._resources.driver.plan.fabric import has_switches
from ..._resources.workloads.model.pytorch import Installation
from ..model.wanted import BURN, DCGM, PAIRS, WITHIN, Acceptance

# The first whose store can listen on one address alone.
_OLDEST_PYTORCH = (2, 1)
# GB/s of one NVLink in each direction, up to Hopper and from Blackwell on.
_NVLINK, _NVLINK_5 = 25, 50
_NVLINK_SHARE, _RDMA_SHARE = 0.5, 0.3
# The size of most published figures, and the least at which a floor holds.
_PUBLISHED_MIB, _LARGE_MIB, _GLOO_MIB = 8192, 1024, 64


def obstacles(
    host: Host, wanted: Acceptance, pytorch: Installation | None, *, has_dcgm: bool, interface: str | None
) -> dict[str, str]:
    """By stage: what it needs, and the host lacks."""
    gpus, address = host.working_gpus, host.platform.private_ip
    mig = any(gpu.mig.current for gpu in gpus)
    no_pytorch = (pytorch is None, "It needs a PyTorch environment in gpu_accept_pytorch.")
    old = (
        pytorch is not None and numeric(str(pytorch.build.version).partition("+")[0])[:2] < _OLDEST_PYTORCH,
        "It needs PyTorch 2.1 or later.",
    )
    whole = (mig and wanted.uses_gpus, "It needs whole GPUs, since NCCL does not work between MIG instances.")
    conditions = {
        BURN: (no_pytorch, (not (pytorch and pytorch.build.cuda), "It needs a PyTorch that is built for CUDA.")),
        WITHIN: (
            no_pytorch,
            (len(gpus) < 2, "It needs two GPUs or more."),
            (not wanted.uses_gpus, "It needs the nccl back end, since gloo uses no GPU."),
            *(whole, old),
        ),
        PAIRS: (
            *(no_pytorch, whole, old),
            (not address, "It needs a private address. Set gpu_private_ip."),
            (not interface, f"It needs {address} to be the first IPv4 address of an interface. Set gpu_private_ip."),
        ),
        DCGM: (
            (not wanted.dcgm_level, "It needs a level in gpu_accept_dcgm_level."),
            (not has_dcgm, "It needs DCGM, and dcgmi is not installed."),
            (_dcgm_refuses(host), "It needs MIG off. DCGM takes MIG only on a host's one GPU, as one whole instance."),
        ),
    }
    found = {name: next((why for holds, why in each if holds), None) for name, each in conditions.items()}
    return {name: why for name, why in found.items() if why}


def _dcgm_refuses(host: Host) -> bool:
    if not any(gpu.mig.current for gpu in host.gpus):
        return False
    gpu = host.gpus[0]
    whole = max((profile.slices for profile in gpu.profiles or ()), default=0)
    return len(host.gpus) > 1 or [device.slices for device in gpu.mig_devices] != [whole]


def message_mib(host: Host, wanted: Acceptance) -> int:
    """A power of two that leaves most of the smallest GPU's memory free."""
    room = min((gpu.memory_mib or 0 for gpu in host.working_gpus), default=0) // 4
    usual = min(_PUBLISHED_MIB, 1 << max(room, 1).bit_length() - 1) if wanted.uses_gpus else _GLOO_MIB
    return wanted.message_mib or usual


def all_reduce_floors(host: Host, wanted: Acceptance, nvlinks: int, gigabits: float) -> dict[str, float | None]:
    """By stage, in GB/s. Only behind NVSwitches do the links say what the GPUs can exchange."""
    if not (wanted.uses_gpus and nvlinks and has_switches(host) and message_mib(host, wanted) >= _LARGE_MIB):
        return {WITHIN: None, PAIRS: None}
    is_blackwell = all(numeric(gpu.compute_capability or "0") >= (10,) for gpu in host.working_gpus)
    within = nvlinks * (_NVLINK_5 if is_blackwell else _NVLINK) * _NVLINK_SHARE
    return {WITHIN: within, PAIRS: min(within, round(gigabits / 8 * _RDMA_SHARE, 1)) or None}
