"""Takes the readings of each GPU's checks through either back end."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from xml.etree.ElementTree import Element, ParseError

from ..._host.model.errors import DeviceError
from ..._host.model.gpu import Gpu, pci_address
from ..._host.model.versions import branch_of
from ..._host.nvml import Nvml
from ..._host.smi import Smi
from ..._host.smi_output import UnknownOutput, parse_xml
from ..gpu.base import NvmlGpu, Readings, SmiGpu
from ..gpu.table import read_gpu


class NvmlHealth(Nvml):
    """It runs in a worker process."""

    def health(self, gpus: Sequence[Gpu]) -> dict[str, Readings]:
        branch = branch_of(self._nvml.SystemGetDriverVersion())
        answering = (gpu for gpu in gpus if not gpu.error)
        return {
            gpu.pci_address: read_gpu(NvmlGpu(self._nvml, self._handle(gpu.pci_address), gpu, branch))
            for gpu in answering
        }


class SmiHealth(Smi):
    def health(self, gpus: Sequence[Gpu]) -> dict[str, Readings]:
        """Two processes, for a host whose GPUs all answer."""
        answering = [gpu for gpu in gpus if not gpu.error]
        # One lost GPU fails every query of the whole host.
        scopes = [()] if len(answering) == len(gpus) else [("-i", gpu.pci_address) for gpu in answering]
        found = {}
        for scope in scopes:
            found.update(parse_health(self._run(*scope, "-q", "-x"), self._links(scope)))
        return found

    def _links(self, scope: Sequence[str]) -> Callable[[], str]:
        """A failure here must cost only the check that needs the links."""
        try:
            text = self._run("nvlink", "-s", *scope, accept="(UUID: ")
        except DeviceError as error:
            code = error.code
        else:
            return lambda: text

        def fail() -> str:
            raise DeviceError(code)

        return fail


def parse_health(xml: str, links: Callable[[], str]) -> dict[str, Readings]:
    """`-q -x` and `nvlink -s`, by PCI address."""

    def read(report: Element) -> Readings:
        def own_links() -> str:
            parts = re.split(r"^GPU \d+: .*\(UUID: (GPU-\S+)\)$", links(), flags=re.M)
            return dict(zip(parts[1::2], parts[2::2])).get(report.findtext("uuid", ""), "")

        return read_gpu(SmiGpu(report, own_links))

    try:
        return {pci_address(gpu.attrib["id"]): read(gpu) for gpu in parse_xml(xml).iterfind("gpu")}
    except (ParseError, KeyError, ValueError):
        raise UnknownOutput("XML report", xml) from None
