"""Checks of a GPU's NVLinks, and of its place in their fabric."""

from __future__ import annotations

import ctypes
import re
from dataclasses import dataclass

from ..._host.model.errors import INVALID_ARGUMENT, NOT_SUPPORTED, DeviceError
from ..._host.model.gpu import Gpu, listed
from ..._host.model.host import Host
from ..._host.nvml_structs import FabricInfoV2, FabricInfoV3, versioned
from ..._resources.driver.plan.fabric import has_switches
from ..model.advice import BY_REBOOT, ON_PURPOSE, REBOOT, RESET
from ..model.finding import Advice
from .base import Evidence, GpuCheck, NvmlGpu, Problem, SmiGpu, Subject
from .pcie import is_guest

# An older binding knows fewer links than the newest GPUs have.
_MOST_LINKS = 36
# Behind switches, every link of these is wired. Boards made for export leave some out.
_FULLY_WIRED = ("20b0", "20b2", "2330", "2335", "2901", "2941", "3182", "31c2")
# Before Ampere, a board joins its eight GPUs in a mesh, whose parts have more links at some GPUs than at others.
_MESHED, _MESH = ("6.0", "7.0"), 8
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
    if gpu.report.findtext("mig_mode/current_mig") == "Enabled":
        return None
    section = gpu.links().lower()
    links = re.findall(r"^\s*link (\d+): (.*)$", section, re.M | re.ASCII)
    down = tuple(int(link) for link, speed in links if "inactive" in speed)
    if len(links) > len(down):
        return NvLinks(len(links) - len(down), down)
    return NvLinks(0) if "inactive" in section else None


def _of_siblings(links: NvLinks, subject: Subject) -> Evidence | None:
    host, counts = subject.host, [peer.up for peer in subject.peers]
    if not has_switches(host):
        unlinked = counts.count(0)
        # Bridges join pairs, so an odd card is left over, and a host may have only a few of its cards bridged.
        has_no_bridge = not links.up and (2 * unlinked > len(counts) or (unlinked == 1 and len(counts) % 2 == 1))
        is_meshed = subject.gpu.compute_capability in _MESHED and is_guest(host, subject.gpu)
        if has_no_bridge or (links.up and is_meshed and len(counts) < _MESH):
            return None
    return Evidence(max(counts), "another GPU of its kind has")


def may_lack_a_partner(host: Host, gpu: Gpu) -> bool:
    """Without switches, a sibling that is in MIG mode, lost or set aside may be the other end of its links."""
    alike = (each for each in host.gpus if each.device_id == gpu.device_id)
    return not has_switches(host) and any(each.mig.current or each.error or each.set_aside for each in alike)


def _evidence(links: NvLinks, subject: Subject) -> Evidence | None:
    """A link that is down says nothing by itself: a card has more than its bridges or its board connect."""
    if may_lack_a_partner(subject.host, subject.gpu):
        return None
    found = (_of_siblings(links, subject), Evidence(subject.earlier, "it had", is_remembered=True))
    return max(filter(None, found), key=lambda each: each.count)


def _judge_links(links: NvLinks, subject: Subject) -> Problem | None:
    switched, full = has_switches(subject.host), _evidence(links, subject)
    down = f" (down: {listed(links.down)})" if links.down else ""
    if full and links.up < full.count:
        words = f"has {links.up} NVLinks up, and {full.source} {full.count}{down}"
        advice = Advice(f"{REBOOT.text} {ON_PURPOSE}", REBOOT.remedy) if full.is_remembered else RESET
        return Problem("failure" if switched else "warning", words, advice)
    if switched and (not links.up or (links.down and subject.gpu.device_id in _FULLY_WIRED)):
        text = f"Every GPU lacks as many, so suspect a switch. {BY_REBOOT} {_SEE_SWITCHES}"
        return Problem("failure", f"has {links.up} NVLinks up{down}", Advice(text, "reboot"))
    return None


def _links_to_remember(links: NvLinks, subject: Subject) -> int:
    return 0 if has_switches(subject.host) and subject.gpu.device_id in _FULLY_WIRED else links.up


NVLINK = GpuCheck(
    "nvlink",
    "No NVLink that is known to be wired is down.",
    _links_from_nvml,
    _links_from_smi,
    _judge_links,
    seen=lambda links, _subject: f"{links.up} of {links.up + len(links.down)} up" if links.up else "none up",
    to_remember=_links_to_remember,
    when_gone=NvLinks(0),
)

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
