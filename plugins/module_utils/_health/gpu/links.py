"""Checks of a GPU's NVLinks, its place in their fabric, and its PCIe link."""

from __future__ import annotations

import contextlib
import ctypes
import re
from dataclasses import dataclass

from ..._host.model.errors import INVALID_ARGUMENT, NOT_SUPPORTED, DeviceError
from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import Host
from ..._host.nvml_structs import FabricInfoV2, FabricInfoV3, versioned
from ..._resources.driver.plan.fabric import has_switches
from ..model.advice import RESET
from ..model.finding import Advice
from .base import GpuCheck, NvmlGpu, Problem, SmiGpu, Subject

# An older binding knows fewer links than the newest GPUs have.
_MOST_LINKS = 36
# Behind switches, every link of these is wired. Boards made for export leave some out.
_FULLY_WIRED = ("20b0", "20b2", "2330", "2335", "2901", "2941", "3182", "31c2")
# The T4 is made for x8 slots as well, and EC2 gives it and the A10G eight lanes.
_FULL_WIDTH = {"1eb8": 8, "1eb4": 8, "2237": 8}
_SEE_SWITCHES = "Read the log of Fabric Manager, or of the rack's switches."


@dataclass(frozen=True)
class NvLinks:
    up: int
    # Empty when none is up, since nvidia-smi then lists none.
    down: tuple[int, ...] = ()


def _links_from_nvml(gpu: NvmlGpu) -> NvLinks | None:
    states = {}
    for link in range(0 if gpu.gpu.mig.current else _MOST_LINKS):
        try:
            states[link] = gpu.nvml.DeviceGetNvLinkState(gpu.handle, link)
        except DeviceError as error:
            if error.code not in (NOT_SUPPORTED, INVALID_ARGUMENT):
                raise
    down = tuple(link for link, active in states.items() if not active)
    up = len(states) - len(down)
    return NvLinks(up, down if up else ()) if states else None


def _links_from_smi(gpu: SmiGpu) -> NvLinks | None:
    section = gpu.links().lower()
    links = re.findall(r"^\s*link (\d+): (.*)$", section, re.M | re.ASCII)
    down = tuple(int(link) for link, speed in links if "inactive" in speed)
    if len(links) > len(down):
        return NvLinks(len(links) - len(down), down)
    return NvLinks(0) if "inactive" in section else None


def _judge_links(links: NvLinks, subject: Subject) -> Problem | None:
    """Cards with no bridge have every link down, so without switches only the peers set the bar."""
    switched, best = has_switches(subject.host), max(peer.up for peer in subject.peers)
    down = f" (down: {listed(links.down)})" if links.down else ""
    if links.up < best:
        words = f"has {links.up} NVLinks up, and another GPU of its kind has {best}{down}"
        return Problem("failure" if switched else "warning", words, RESET)
    words = f"has {links.up} NVLinks up{down}"
    if switched and (not links.up or (links.down and subject.gpu.device_id in _FULLY_WIRED)):
        advice = f"Every GPU lacks as many, so suspect a switch. Reboot the host when it is idle. {_SEE_SWITCHES}"
        return Problem("failure", words, Advice(advice, "reboot"))
    return Problem("warning", words, Advice("Compare with the board's data sheet.")) if links.down else None


NVLINK = GpuCheck("nvlink", "No NVLink that should be up is down.", _links_from_nvml, _links_from_smi, _judge_links)

# By nvidia-smi's name: where the field starts in NVML's mask, and its words.
_FLAGS = {
    "bandwidth": (0, "degraded bandwidth"),
    "route_recovery_in_progress": (2, "a route that is being recovered"),
    "route_unhealthy": (4, "an unhealthy route"),
    "access_timeout_recovery": (6, "a recovery from an access timeout"),
}
_MISCONFIGURED = "a wrong configuration"
_SUMMARIES = {2: "an unhealthy state", 3: "limited capacity"}
_ONLY_SLOWER = {_FLAGS["bandwidth"][1], _SUMMARIES[3]}


def _fabric_from_nvml(gpu: NvmlGpu) -> tuple[str, ...] | None:
    if gpu.gpu.fabric_state is None:
        return None
    info = versioned(FabricInfoV3, 3) if gpu.branch >= 580 else versioned(FabricInfoV2, 2)
    gpu.nvml.direct("DeviceGetGpuFabricInfoV", gpu.handle, ctypes.byref(info))
    found = [words for shift, words in _FLAGS.values() if info.healthMask >> shift & 0x3 == 1]
    found += [_MISCONFIGURED] * (info.healthMask >> 8 & 0xF > 1)
    return tuple(filter(None, (*found, _SUMMARIES.get(getattr(info, "healthSummary", 0)))))


def _fabric_from_smi(gpu: SmiGpu) -> tuple[str, ...] | None:
    said = {each.tag: each.text for each in gpu.report.iterfind("fabric/health/*")}
    if not said or gpu.report.findtext("fabric/state") == "N/A":
        return None
    found = [words for name, (_shift, words) in _FLAGS.items() if said.get(name) in ("True", "Degraded")]
    found += [_MISCONFIGURED] * (said.get("incorrect_configuration", "N/A") not in ("N/A", "None", "False"))
    summary = {"Unhealthy": _SUMMARIES[2], "Limited Capacity": _SUMMARIES[3]}.get(said.get("summary") or "")
    return tuple(filter(None, (*found, summary)))


def _judge_fabric(troubles: tuple[str, ...], _subject: Subject) -> Problem | None:
    words = f"reports this of the NVLink fabric: {listed(troubles)}"
    if set(troubles) <= _ONLY_SLOWER:
        return Problem("warning", words, Advice(_SEE_SWITCHES)) if troubles else None
    if _MISCONFIGURED in troubles:
        return Problem("failure", words, Advice(f"Correct the fabric's configuration. {_SEE_SWITCHES}", "configure"))
    return Problem("failure", words, RESET)


FABRIC_HEALTH = GpuCheck(
    "fabric_health", "No GPU reports trouble in the NVLink fabric.", _fabric_from_nvml, _fabric_from_smi, _judge_fabric
)


@dataclass(frozen=True)
class PcieLink:
    width: int
    most_width: int
    # The highest that both the GPU and its slot can do.
    generation: int | None


def _pcie_from_nvml(gpu: NvmlGpu) -> PcieLink:
    nvml, generation = gpu.nvml, None
    with contextlib.suppress(DeviceError):
        generation = nvml.DeviceGetMaxPcieLinkGeneration(gpu.handle)
    return PcieLink(nvml.DeviceGetCurrPcieLinkWidth(gpu.handle), nvml.DeviceGetMaxPcieLinkWidth(gpu.handle), generation)


def _pcie_from_smi(gpu: SmiGpu) -> PcieLink:
    link = "pci/pci_gpu_link_info"
    width, most = (gpu.count(f"{link}/link_widths/{which}_link_width", "x") for which in ("current", "max"))
    generation = gpu.report.findtext(f"{link}/pcie_gen/max_link_gen", "")
    return PcieLink(width, most, int(generation) if generation.isdecimal() else None)


def full_width(link: PcieLink, host: Host, gpu: Gpu) -> int:
    # A guest's ports are made up.
    ports = [each.port_width for each in host.pci if each.address == gpu.pci_address and not gpu.passthrough]
    return min(filter(None, (link.most_width, _FULL_WIDTH.get(gpu.device_id or ""), *ports)), default=0)


def _judge_width(link: PcieLink, subject: Subject) -> Problem | None:
    """The link's generation is not judged, since it drops when a GPU idles."""
    gpu, full = subject.gpu, full_width(link, subject.host, subject.gpu)
    if link.width >= full:
        return None
    advice = "Unless the slot is that narrow, power the host off, and reseat the card and its riser."
    if gpu.passthrough:
        advice = "If other instances of this type have more lanes, stop this one and start it on another machine."
    words = f"has a PCIe link of x{link.width} in place of x{full}, so copies from the host are slower"
    return Problem("warning", words, Advice(advice, "power_cycle"))


PCIE = GpuCheck("pcie", "Every PCIe link has its full width.", _pcie_from_nvml, _pcie_from_smi, _judge_width)
