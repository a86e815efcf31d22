"""Health readings through nvidia-smi: two processes for a host whose GPUs all answer."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from ..._host.model.errors import NOT_SUPPORTED, DeviceError
from ..._host.model.gpu import Gpu, pci_address
from ..._host.smi import Smi
from ..._host.smi_output import UnknownOutput, matching, present
from ..model.readings import SLOWDOWNS, GpuHealth, NvLinks, PcieWidth, RemappedRows, RetiredPages
from .fields import read_fields


class SmiHealth(Smi):
    def health(self, gpus: Sequence[Gpu]) -> dict[str, GpuHealth]:
        answering = [gpu for gpu in gpus if not gpu.error]
        # One lost GPU fails every query of the whole host.
        scopes = [()] if len(answering) == len(gpus) else [("-i", gpu.pci_address) for gpu in answering]
        found = {}
        for scope in scopes:
            found.update(parse_health(self._run(*scope, "-q", "-x"), self._links(scope)))
        return found

    def _links(self, scope: Sequence[str]) -> Callable[[str], NvLinks | None]:
        try:
            return parse_links(self._run("nvlink", "-s", *scope, accept="(UUID: ")).get
        except DeviceError as error:
            code = error.code

        def fail(_uuid: str) -> None:
            raise DeviceError(code)

        return fail


def parse_health(xml: str, links_of: Callable[[str], NvLinks | None]) -> dict[str, GpuHealth]:
    """`-q -x`, by PCI address. The report has nothing on NVLinks, so those are asked for by UUID."""

    def health(gpu: Element) -> GpuHealth:
        return read_fields(
            pcie=lambda: _pcie(gpu),
            nvlink=lambda: links_of(gpu.findtext("uuid", "")),
            ecc=lambda: _uncorrectable(gpu),
            row_remapping=lambda: _rows(gpu),
            retired_pages=lambda: _pages(gpu),
            slowdown=lambda: _slowdowns(gpu),
        )

    try:
        return {pci_address(gpu.attrib["id"]): health(gpu) for gpu in ElementTree.fromstring(xml).iterfind("gpu")}
    except (ElementTree.ParseError, KeyError, ValueError):
        raise UnknownOutput("XML report", xml) from None


def parse_links(text: str) -> dict[str, NvLinks]:
    """`nvlink -s`, by UUID. A GPU that has no links, or is in MIG mode, is left out."""
    found = {}
    parts = re.split(r"^GPU \d+: .*\(UUID: (GPU-\S+)\)$", text, flags=re.M)
    for uuid, section in zip(parts[1::2], parts[2::2]):
        links = re.findall(r"^\s*Link (\d+): (.*)$", section, re.M | re.ASCII)
        down = tuple(int(link) for link, speed in links if "inactive" in speed.lower())
        if len(links) > len(down):
            found[uuid] = NvLinks(len(links) - len(down), down)
        elif "inactive" in section.lower():
            found[uuid] = NvLinks(0)
    return found


def _count(text: str | None, unit: str = "") -> int:
    return int(matching(text, rf"(\d{{1,20}}){unit}"))


def _is_yes(text: str | None) -> bool:
    return matching(text, "(Yes|No)") == "Yes"


def _pcie(gpu: Element) -> PcieWidth:
    widths = "pci/pci_gpu_link_info/link_widths"
    return PcieWidth(*(_count(gpu.findtext(f"{widths}/{which}_link_width"), "x") for which in ("current", "max")))


def _uncorrectable(gpu: Element) -> int:
    counters = [counter for counter in gpu.iterfind("ecc_errors/volatile/*") if "_uncorrectable" in counter.tag]
    counters += gpu.findall("ecc_errors/volatile/double_bit/total")  # Before Turing.
    counts = [_count(counter.text) for counter in counters if counter.text != "N/A"]
    if not counts:
        raise DeviceError(NOT_SUPPORTED)
    return sum(counts)


def _rows(gpu: Element) -> RemappedRows:
    def text(name: str) -> str | None:
        # Where there are no values, the section itself holds the reason.
        return gpu.findtext(f"remapped_rows/remapped_row_{name}") or gpu.findtext("remapped_rows")

    return RemappedRows(_count(text("corr")) + _count(text("unc")), _is_yes(text("pending")), _is_yes(text("failure")))


def _pages(gpu: Element) -> RetiredPages:
    causes = ("multiple_single_bit", "double_bit")
    count = sum(_count(gpu.findtext(f"retired_pages/{cause}_retirement/retired_count")) for cause in causes)
    return RetiredPages(count, _is_yes(gpu.findtext("retired_pages/pending_retirement")))


def _slowdowns(gpu: Element) -> tuple[str, ...]:
    word = "throttle" if gpu.find("clocks_event_reasons") is None else "event"  # Renamed in 535.
    states = {name: gpu.findtext(f"clocks_{word}_reasons/clocks_{word}_reason_{name}") for name in SLOWDOWNS}
    # Every GPU that reports any cause reports this one.
    present(states["hw_slowdown"])
    return tuple(name for name, state in states.items() if state == "Active")
