"""Faults that make a GPU sick or slow. `gpusim.faults` offers them."""

from collections.abc import Callable

from gpusim.cuda.codes import NAMES
from gpusim.dmesg import FLOOD, LINE_BREAK, WRAPPED
from gpusim.errors import SimulatorError
from gpusim.fault_options import gpu_at, number, one_of
from gpusim.health import FABRIC_FIELDS, RECOVERY_ACTIONS, REPAIR_FLAGS, SPARE_ROWS
from gpusim.spec import checked_version
from gpusim.state import Gpu, State

SLOWDOWNS = {
    "thermal": "hw_thermal_slowdown",
    "power-brake": "hw_power_brake_slowdown",
    "software-thermal": "sw_thermal_slowdown",
    "hardware": "hw_slowdown",
}
ACTIONS = {"reset": 1, "reboot": 2, "drain-p2p": 3, "drain-and-reset": 4}
NVLINK_XIDS = range(144, 151)
# The Xids that NVIDIA's catalogue links to Xid 154, and 119, which users' logs show with it.
XID_ACTIONS = {**dict.fromkeys((48, 62, 64, 74, 95, 109, 110, 119, 120, 136, 143, 156, 158), 1), 79: 2}


def _scope(state: State, gpu: str, driver: str) -> str:
    return f"{gpu_at(state, gpu).minor if gpu else ''}/{checked_version(driver) if driver else ''}"


def _percent(text: str) -> int:
    if not 1 <= number(text) <= 1000:
        raise SimulatorError("percent runs from 1 to 1000")
    return int(text)


def nvlink_down(state: State, gpu: str, link: str = "0") -> None:
    device = gpu_at(state, gpu)
    links = [str(each) for each in range(device.type.nvlinks)]
    chosen = links if one_of(link, [*links, "all"]) == "all" else [link]
    device.links_down = [*(device.links_down or ()), *map(int, chosen)]


def bridge(state: State, gpus: str = "0+1", links: str = "") -> None:
    for device in (gpu_at(state, gpu) for gpu in gpus.split("+")):
        wired = [link for link in range(device.type.nvlinks) if link not in (device.type.unwired_links or ())]
        if not wired or (links and number(links) > len(wired)):
            raise SimulatorError(f"a bridge connects {len(wired)} links of {device.type.name}")
        device.bridged_links = wired[: number(links)] if links else wired


def nvlink_disabled(state: State) -> None:
    """As the module's option NvLinkDisable=1 does."""
    state.nvlink_disabled = True


def pcie_width(state: State, gpu: str, width: str = "4") -> None:
    gpu_at(state, gpu).narrowed_to = int(one_of(width, ["1", "2", "4", "8", "16"]))


def ecc_errors(state: State, gpu: str, count: str = "1") -> None:
    gpu_at(state, gpu).uncorrectable_errors += number(count)


def memory_repair(state: State, gpu: str, status: str = "pending", count: str = "1") -> None:
    device = gpu_at(state, gpu)
    one_of(status, ["pending", "done", "failed"] if device.type.capability >= [8] else ["pending", "done"])
    device.repairs += number(count)
    device.repair_pending, device.repair_failed = status == "pending", status == "failed"


def repair_flag(state: State, gpu: str, field: str = REPAIR_FLAGS[0]) -> None:
    device = gpu_at(state, gpu)
    device.repair_flags = [*(device.repair_flags or ()), one_of(field, list(REPAIR_FLAGS))]


def spent_bank(state: State, gpu: str) -> None:
    device = gpu_at(state, gpu)
    device.repairs += SPARE_ROWS
    device.spent_banks += 1


def inforom_corrupt(state: State, gpu: str) -> None:
    gpu_at(state, gpu).inforom_corrupt = True


def slowdown(state: State, gpu: str, cause: str = "thermal") -> None:
    gpu_at(state, gpu).slowdown = SLOWDOWNS[one_of(cause, list(SLOWDOWNS))]


def xid(state: State, gpu: str, code: str = "79", fatal: str = "yes") -> None:
    device, action = gpu_at(state, gpu), XID_ACTIONS.get(number(code), 0)
    if int(code) == 154:
        _ask_for(state, device, 1)
        return
    branch = int((state.module or "000")[:3])
    channel = "channel 0x00000008" if branch >= 580 else "Ch 00000008"
    text = "GPU has fallen off the bus." if int(code) == 79 else f"pid=4242, name=python3, {channel}"
    if int(code) in NVLINK_XIDS:
        action = 4 * _is_yes(fatal)
        text = f"NETIR_LINK_EVT  {'Fatal  ' if action else 'Nonfatal'} XC0 i0 Link 01 (0x021425c6 0x00000000)"
    _log_xid(state, device, int(code), text)
    if action and branch >= 570:
        _ask_for(state, device, action)


def _log_xid(state: State, gpu: Gpu, code: int, text: str) -> None:
    if (introduction := f"NVRM: GPU at PCI:{gpu.address[:-2]}: {gpu.uuid}\n") not in state.kernel_log:
        state.kernel_log += f"{introduction}NVRM: GPU Board Serial Number: {gpu.board_serial}\n"
    state.kernel_log += f"NVRM: Xid (PCI:{gpu.address[:-2]}): {code}, {text}\n"


def _ask_for(state: State, gpu: Gpu, action: int) -> None:
    if action != gpu.recovery_action:
        old, new = (f"{each:#x} ({RECOVERY_ACTIONS[each][1]})" for each in (gpu.recovery_action, action))
        _log_xid(state, gpu, 154, f"GPU recovery action changed from {old} to {new}")
        gpu.recovery_action = action


def _is_yes(text: str) -> bool:
    return one_of(text, ["yes", "no"]) == "yes"


def sxid(state: State, switch: str = "0", fatal: str = "yes") -> None:
    address = state.nvswitches[int(one_of(switch, list(map(str, range(len(state.nvswitches))))))].address
    text = "20034, Fatal, Link 30 LTSSM Fault Up" if _is_yes(fatal) else "22013, Non-fatal, Link 57 Minion Link DLREQ"
    state.kernel_log += f"nvidia-nvswitch{switch}: SXid (PCI:{address}): {text}\n"


def recovery(state: State, gpu: str, action: str = "reset") -> None:
    """As the fabric probe sets it: with nothing in the log."""
    gpu_at(state, gpu).recovery_action = ACTIONS[one_of(action, list(ACTIONS))]


def read_error(state: State, gpu: str, code: str = "15") -> None:
    gpu_at(state, gpu).read_error = int(one_of(code, ["15", "16"]))


def sram_threshold(state: State, gpu: str) -> None:
    gpu_at(state, gpu).sram_exceeded = True


def fabric_state(state: State, gpu: str, stage: str = "not-started") -> None:
    stages = ["not-started", "in-progress"]
    gpu_at(state, gpu).fabric_state = stages.index(one_of(stage, stages)) + 1


def fabric_health(state: State, gpu: str, field: str = "route_unhealthy") -> None:
    shift, value = FABRIC_FIELDS[one_of(field, list(FABRIC_FIELDS))]
    gpu_at(state, gpu).fabric_mask |= value << shift


def vgpu(state: State, gpu: str, licensed: str = "no") -> None:
    gpu_at(state, gpu).licensed = _is_yes(licensed)


def crash_log(state: State, file: str) -> None:
    """The kernel prints the first 15 characters of a crashed program's name, and all of its file's name."""
    fault = "segfault at 0 ip 000055d1c0a01139 sp 00007ffd2c3b1e40 error 6"
    message = f"{file[:15]}[4242]: {fault} in {file}[55d1c0a01000+1000]"
    state.kernel_log += message.replace("\n", LINE_BREAK) + "\n"


def log_flood(state: State, lines: str = "500000") -> None:
    state.kernel_log += f"{FLOOD}{number(lines)}\n"


def log_wrapped(state: State) -> None:
    state.kernel_log += f"{WRAPPED}\n"


def log_restricted(state: State) -> None:
    state.faults.log_restricted = True


def cuda_error(state: State, code: str = "999", driver: str = "") -> None:
    error = int(one_of(code, [str(known) for known in NAMES if known]))
    state.faults.cuda_errors = {**(state.faults.cuda_errors or {}), _scope(state, "", driver): error}


def cuda_hang(state: State) -> None:
    state.faults.cuda_hangs = True


def slow(state: State, gpu: str = "", driver: str = "", percent: str = "50") -> None:
    state.faults.speed_percent = {**(state.faults.speed_percent or {}), _scope(state, gpu, driver): _percent(percent)}


def unsteady(state: State, gpu: str = "", driver: str = "", percent: str = "46") -> None:
    state.faults.dip_percent = {**(state.faults.dip_percent or {}), _scope(state, gpu, driver): _percent(percent)}


def miscompute(state: State, gpu: str) -> None:
    gpu_at(state, gpu).miscomputes = True


def repair(gpu: Gpu) -> None:
    gpu.links_down = gpu.narrowed_to = gpu.slowdown = gpu.fabric_state = gpu.repair_flags = None
    gpu.uncorrectable_errors = gpu.repairs = gpu.read_error = gpu.recovery_action = gpu.fabric_mask = 0
    gpu.spent_banks, gpu.inforom_corrupt = 0, False
    gpu.repair_pending = gpu.repair_failed = gpu.miscomputes = gpu.sram_exceeded = False


FUNCTIONS: list[Callable[..., None]] = [
    *(nvlink_down, pcie_width, ecc_errors, memory_repair, slowdown, xid, log_restricted),
    *(sxid, recovery, read_error, sram_threshold, fabric_state, fabric_health, vgpu, nvlink_disabled, repair_flag),
    *(bridge, spent_bank, inforom_corrupt, crash_log, log_flood, log_wrapped),
    *(cuda_error, cuda_hang, slow, unsteady, miscompute),
]
