"""The check of a GPU's PCIe link. The most lanes that a GPU can use say nothing of what a guest was given."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass

from ..._host.model.errors import DeviceError
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..._host.model.platforms import look_up, title_of
from ..model.advice import ON_PURPOSE
from ..model.finding import Advice
from .base import Evidence, GpuCheck, NvmlGpu, Problem, SmiGpu, Subject

# The T4 and the A2 are made for x8 slots. Some desktop cards have only eight lanes, and desktop boards share theirs.
_NARROW_CARDS, _DESKTOP_CLASS, _NARROW = ("1eb8", "1eb4", "25b6"), "0300", 8
# Their data goes to a Grace CPU over NVLink, whatever the port beside that could do.
_BESIDE_GRACE = ("2342", "2348", "2941", "31c2", "3041")


@dataclass(frozen=True)
class PcieLink:
    width: int
    most_width: int
    # The highest that both the GPU and its slot can do.
    generation: int | None


def _from_nvml(gpu: NvmlGpu) -> PcieLink:
    nvml, generation = gpu.nvml, None
    with contextlib.suppress(DeviceError):
        generation = nvml.DeviceGetMaxPcieLinkGeneration(gpu.handle)
    return PcieLink(nvml.DeviceGetCurrPcieLinkWidth(gpu.handle), nvml.DeviceGetMaxPcieLinkWidth(gpu.handle), generation)


def _from_smi(gpu: SmiGpu) -> PcieLink:
    link = "pci/pci_gpu_link_info"
    width, most = (gpu.count(f"{link}/link_widths/{which}_link_width", "x") for which in ("current", "max"))
    generation = gpu.report.findtext(f"{link}/pcie_gen/max_link_gen", "")
    return PcieLink(width, most, int(generation) if generation.isdecimal() else None)


def is_guest(host: Host, gpu: Gpu) -> bool:
    """Unless the host is known to be bare metal. A guest's ports are made up, and it sees no link above the GPU's."""
    is_instance = host.platform.name in ("aws", "lambda") and "metal" not in (host.platform.instance_type or "")
    return is_instance or gpu.passthrough is not False


def full_width(link: PcieLink, host: Host, gpu: Gpu) -> int:
    """The lanes that the platform or the slot vouches for, or else those that the link has."""
    built = _of_the_platform(host, gpu) or _of_the_slot(link, host, gpu)
    return max(link.width, built.count if built else 0)


def _of_the_platform(host: Host, gpu: Gpu) -> Evidence | None:
    family = look_up(host.platform, host.pci)[0]
    if family.lanes and gpu.device_id in family.device_ids:
        return Evidence(family.lanes, f"every {title_of(host.platform)} has")
    return None


def _most_for_the_slot(link: PcieLink, host: Host, gpu: Gpu) -> int:
    ports = [each.port_width for each in host.pci if each.address == gpu.pci_address and not is_guest(host, gpu)]
    return min(filter(None, (link.most_width, *ports)), default=0)


def _of_the_slot(link: PcieLink, host: Host, gpu: Gpu) -> Evidence | None:
    if is_guest(host, gpu) or gpu.device_id in _BESIDE_GRACE:
        return None
    most = _most_for_the_slot(link, host, gpu)
    device = next((each for each in host.pci if each.address == gpu.pci_address), None)
    if not (device and device.port_width):
        return Evidence(min(most, _NARROW), "even a narrow slot has")
    is_narrow = gpu.device_id in _NARROW_CARDS or device.pci_class == _DESKTOP_CLASS
    return Evidence(min(most, _NARROW) if is_narrow else most, "the card and its slot can do")


def _evidence(link: PcieLink, subject: Subject) -> Evidence | None:
    host, gpu = subject.host, subject.gpu
    if known := _of_the_platform(host, gpu):
        return known
    found = [_of_the_slot(link, host, gpu)]
    if subject.earlier:
        found.append(Evidence(subject.earlier, "it had before", is_remembered=True))
    widest = min(max(peer.width for peer in subject.peers), _most_for_the_slot(link, host, gpu))
    if widest > link.width:
        found.append(Evidence(widest, "another GPU of its kind has"))
    return max(filter(None, found), key=lambda each: each.count, default=None)


def _judge(link: PcieLink, subject: Subject) -> Problem | None:
    """The generation drops when a GPU idles, and healthy GPUs show well over 100 replays, so neither is judged."""
    full = _evidence(link, subject)
    if full is None or link.width >= full.count:
        return None
    advice = "Unless the slot is that narrow, power the host off, and reseat the card and its riser."
    if is_guest(subject.host, subject.gpu):
        advice = "Stop this instance, and start it on another machine."
    words = f"has a PCIe link of x{link.width} in place of x{full.count}, which {full.source}"
    return Problem("warning", words, Advice(advice + f" {ON_PURPOSE}" * full.is_remembered, "power_cycle"))


def _seen(link: PcieLink, subject: Subject) -> str:
    if link.width >= link.most_width:
        return f"x{link.width}"
    is_open = _evidence(link, subject) is None
    return f"x{link.width} of x{link.most_width}" + ", with nothing to say what it was built with" * is_open


def _to_remember(link: PcieLink, subject: Subject) -> int:
    host, gpu = subject.host, subject.gpu
    return link.width if is_guest(host, gpu) and not _of_the_platform(host, gpu) else 0


PCIE = GpuCheck(
    "pcie", "No PCIe link is known to lack lanes.", _from_nvml, _from_smi, _judge, seen=_seen, to_remember=_to_remember
)
