"""Takes the readings of each GPU's checks through either back end."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

from ..._host.driver_files import SMI, DriverPrograms
from ..._host.model.errors import CORRUPTED_INFOROM, DeviceError
from ..._host.model.gpu import Gpu, pci_address
from ..._host.model.versions import branch_of
from ..._host.nvml_binding import Binding
from ..._host.smi import Smi
from ..._host.smi_output import UnknownOutput, parse_xml
from ..gpu.base import NvmlGpu, Readings, SmiGpu
from ..gpu.inforom import corrupted_in
from ..gpu.table import read_gpu

T = TypeVar("T")


def read_through_nvml(nvml: Binding, handle: Any, gpu: Gpu) -> Readings:
    """It runs in a worker process."""
    return read_gpu(NvmlGpu(nvml, handle, gpu, branch_of(nvml.SystemGetDriverVersion())))


class SmiHealth(Smi):
    def health(self, gpus: Sequence[Gpu]) -> dict[str, Readings]:
        """Three processes, for a host whose GPUs all answer."""
        answering = [gpu for gpu in gpus if not gpu.error]
        # One lost GPU fails every query of the whole host.
        scopes = [()] if len(answering) == len(gpus) else [("-i", gpu.pci_address) for gpu in answering]
        found = {}
        for scope in scopes:
            xml = self._run(*scope, "-q", "-x")
            links = _asked_once(self._run, "nvlink", "-s", *scope, accept="(UUID: ")
            found.update(parse_health(xml, links, _asked_once(self._corrupted, scope)))
        return found

    def _corrupted(self, scope: Sequence[str]) -> Collection[str]:
        done = DriverPrograms(self._machine).run([SMI, *scope], timeout=self._timeout)
        if done.rc not in (0, CORRUPTED_INFOROM):
            raise DeviceError(done.rc)
        # The table also has the names of users' processes, so it counts only beside that status.
        return corrupted_in(f"{done.stdout}\n{done.stderr}") if done.rc else ()


def _asked_once(ask: Callable[..., T], *arguments: object, **options: object) -> Callable[[], T]:
    """A failure here must cost only the check that needs the answer."""
    try:
        answer = ask(*arguments, **options)
    except DeviceError as error:
        code = error.code
    else:
        return lambda: answer

    def fail() -> T:
        raise DeviceError(code)

    return fail


def parse_health(
    xml: str, links: Callable[[], str], corrupted: Callable[[], Collection[str]] = frozenset
) -> dict[str, Readings]:
    """`-q -x` and `nvlink -s`, by PCI address."""

    def read(report: Element) -> Readings:
        def own_links() -> str:
            parts = re.split(r"^GPU \d+: .*\(UUID: (GPU-\S+)\)$", links(), flags=re.M)
            return dict(zip(parts[1::2], parts[2::2])).get(report.findtext("uuid", ""), "")

        return read_gpu(SmiGpu(report, own_links, corrupted))

    try:
        return {pci_address(gpu.attrib["id"]): read(gpu) for gpu in parse_xml(xml).iterfind("gpu")}
    except (ParseError, KeyError, ValueError):
        raise UnknownOutput("XML report", xml) from None
