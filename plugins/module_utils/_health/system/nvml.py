"""Health readings through NVML. This runs in a worker process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ..._host.model.errors import FUNCTION_NOT_FOUND, NOT_SUPPORTED, DeviceError
from ..._host.model.gpu import Gpu
from ..._host.nvml import Nvml
from ..model.readings import SLOWDOWNS, GpuHealth, NvLinks, PcieWidth, RemappedRows, RetiredPages
from .fields import read_fields

_INVALID_ARGUMENT = 2
_UNCORRECTED, _VOLATILE = 1, 0
_RETIREMENT_CAUSES = (0, 1)
# An older binding knows fewer links than the newest GPUs have.
_MOST_LINKS = 36


class NvmlHealth(Nvml):
    def health(self, gpus: Sequence[Gpu]) -> dict[str, GpuHealth]:
        return {gpu.pci_address: self._health(gpu) for gpu in gpus if not gpu.error}

    def _health(self, gpu: Gpu) -> GpuHealth:
        nvml, handle = self._nvml, self._handle(gpu.pci_address)
        return read_fields(
            pcie=lambda: PcieWidth(nvml.DeviceGetCurrPcieLinkWidth(handle), nvml.DeviceGetMaxPcieLinkWidth(handle)),
            nvlink=lambda: None if gpu.mig.current else self._links(handle),
            ecc=lambda: nvml.DeviceGetTotalEccErrors(handle, _UNCORRECTED, _VOLATILE),
            row_remapping=lambda: self._rows(handle),
            retired_pages=lambda: self._pages(handle),
            slowdown=lambda: self._slowdowns(handle),
        )

    def _links(self, handle: Any) -> NvLinks | None:
        states = {}
        for link in range(_MOST_LINKS):
            try:
                states[link] = self._nvml.DeviceGetNvLinkState(handle, link)
            except DeviceError as error:
                if error.code not in (NOT_SUPPORTED, _INVALID_ARGUMENT):
                    raise
        down = tuple(link for link, active in states.items() if not active)
        up = len(states) - len(down)
        return NvLinks(up, down if up else ()) if states else None

    def _rows(self, handle: Any) -> RemappedRows:
        corrected, uncorrected, pending, failed = self._nvml.DeviceGetRemappedRows(handle)
        return RemappedRows(corrected + uncorrected, bool(pending), bool(failed))

    def _pages(self, handle: Any) -> RetiredPages:
        count = sum(len(self._nvml.DeviceGetRetiredPages(handle, cause)) for cause in _RETIREMENT_CAUSES)
        return RetiredPages(count, bool(self._nvml.DeviceGetRetiredPagesPendingStatus(handle)))

    def _slowdowns(self, handle: Any) -> tuple[str, ...]:
        try:
            reasons = self._nvml.DeviceGetCurrentClocksEventReasons(handle)
        except DeviceError as error:
            if error.code != FUNCTION_NOT_FOUND:
                raise
            reasons = self._nvml.DeviceGetCurrentClocksThrottleReasons(handle)  # Its name before 535.
        return tuple(name for name, bit in SLOWDOWNS.items() if reasons & bit)
