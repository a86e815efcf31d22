"""Checks of each GPU's links, memory and clocks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from typing import Any, Optional

from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import Host
from ..model.checks import GPU_CHECKS
from ..model.finding import HOST, Finding, Status
from ..model.readings import GpuHealth, NvLinks, PcieWidth, RemappedRows, RetiredPages

# The status, the words that follow the GPU's name, and the advice.
Problem = Optional[tuple[Status, str, str]]

_PASSED = {
    "nvlink": "No NVLink that should be up is down.",
    "pcie": "Every PCIe link has its full width.",
    "ecc": "There has been no uncorrectable ECC error since the driver was loaded.",
    "row_remapping": "No row remapping is pending or has failed.",
    "retired_pages": "No page retirement is pending, and few pages or none are retired.",
    "slowdown": "No GPU is slowed by heat or by the power brake.",
}
_RESET = "Reset the GPU with `nvidia-smi -r` when it is idle, or reboot."
_REPLACE = "Take the GPU out of service, and ask its vendor for a replacement."
_COOLING = "Check the fans, the airflow and the inlet temperature."
# The T4 is made for x8 slots as well, and clouds put it in those.
_FULL_WIDTH = {"1eb8": 8, "1eb4": 8}
# NVIDIA's threshold for a replacement. The table of retired pages holds 64.
_TOO_MANY_PAGES = 60


def check_gpus(host: Host, readings: Mapping[str, GpuHealth]) -> Iterator[Finding]:
    """For each check, a finding for every GPU that has a problem, or else one pass."""
    gpus = [(gpu, readings[gpu.pci_address]) for gpu in host.gpus if gpu.pci_address in readings]

    def nvlink(gpu: Gpu, links: NvLinks) -> Problem:
        best = max(health.nvlink.up for peer, health in gpus if health.nvlink and peer.device_id == gpu.device_id)
        return _nvlink(links, best, switched=host.fabric.required)

    judges: dict[str, Callable[[Gpu, Any], Problem]] = {
        "nvlink": nvlink,
        "pcie": _pcie,
        "ecc": _ecc,
        "row_remapping": _rows,
        "retired_pages": _pages,
        "slowdown": _slowdown,
    }
    for check in GPU_CHECKS:
        found = list(filter(None, (_finding(check, gpu, health, judges[check]) for gpu, health in gpus)))
        applies = any(getattr(health, check) is not None for _gpu, health in gpus)
        passed = _PASSED[check] if applies else "Does not apply: no GPU reports it, as it is set up."
        yield from found or [Finding(check, HOST, "pass", passed)]


def _finding(check: str, gpu: Gpu, health: GpuHealth, judge: Callable[[Gpu, Any], Problem]) -> Finding | None:
    if why := health.unreadable.get(check):
        message = f"The {check} check could not run on {gpu.label}: {why}."
        return Finding(check, gpu.label, "warning", message, "Check again as root, and look at `nvidia-smi -q`.")
    reading = getattr(health, check)
    problem = None if reading is None else judge(gpu, reading)
    return problem and Finding(check, gpu.label, problem[0], f"{gpu.label} {problem[1]}.", problem[2])


def _nvlink(links: NvLinks, best: int, *, switched: bool) -> Problem:
    """Cards with no bridge have every link down, and some boards leave a few unwired. So the peers set the bar."""
    down = f" (down: {listed(links.down)})" if links.down else ""
    advice = f"{_RESET} If a link stays down, have the board or the bridge serviced."
    if links.up < best:
        words = f"has {links.up} NVLinks up, and another GPU of its kind has {best}{down}"
        return ("failure" if switched else "warning"), words, advice
    if links.down or (switched and not links.up):
        return "warning", f"has {links.up} NVLinks up{down}", f"Compare with the board's data sheet. {advice}"
    return None


def _pcie(gpu: Gpu, width: PcieWidth) -> Problem:
    """The link's generation is not judged, since it drops when a GPU idles."""
    if width.current >= min(width.most, _FULL_WIDTH.get(gpu.device_id or "", width.most)):
        return None
    advice = "Copies from the host are slower. Unless the slot is that narrow, reseat the card and its riser."
    return "warning", f"has a PCIe link of x{width.current}, and can do x{width.most}", advice


def _ecc(_gpu: Gpu, errors: int) -> Problem:
    words = f"has had {errors} uncorrectable ECC error{'s' * (errors != 1)} since the driver was loaded"
    return ("failure", words, f"{_RESET} If errors come back, replace it.") if errors else None


def _rows(_gpu: Gpu, rows: RemappedRows) -> Problem:
    if rows.failed:
        return "failure", f"could not remap a faulty memory row ({rows.count} are remapped)", _REPLACE
    return ("warning", "has a memory row that waits to be remapped", _RESET) if rows.pending else None


def _pages(_gpu: Gpu, pages: RetiredPages) -> Problem:
    if pages.count >= _TOO_MANY_PAGES:
        return "failure", f"has retired {pages.count} memory pages", _REPLACE
    return ("warning", "has a memory page that waits to be retired", _RESET) if pages.pending else None


def _slowdown(_gpu: Gpu, causes: tuple[str, ...]) -> Problem:
    if "hw_power_brake_slowdown" in causes:
        return "failure", "is slowed by the power brake", "Check the power supplies and their feeds."
    if "hw_thermal_slowdown" in causes:
        return "failure", "is so hot that its hardware has cut the clocks by half or more", _COOLING
    if "sw_thermal_slowdown" in causes:
        return "warning", "is slowed to stay below its temperature limit", _COOLING
    if causes:
        return "warning", "reports a hardware slowdown", "That can be a change of clocks. If it lasts, check power."
    return None
