"""The check of a GPU's InfoROM, which keeps its error counts and its memory repairs."""

from __future__ import annotations

import re

from ..._host.model.errors import CORRUPTED_INFOROM, DeviceError
from ..._host.model.gpu import pci_address
from ..._host.smi_output import present
from ..model.finding import Advice
from .base import GpuCheck, NvmlGpu, Problem, SmiGpu, Subject

_WARNING = re.compile(
    r"^WARNING: infoROM is corrupted at gpu ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7])", re.I | re.M
)
_ADVICE = Advice(
    "Ask the GPU's vendor to restore it or to replace the GPU. In a cloud, take another instance.", "replace"
)


def corrupted_in(table: str) -> frozenset[str]:
    """The GPUs that plain `nvidia-smi` names when it exits with 14. `-q -x` says nothing of it."""
    if not (named := frozenset(map(pci_address, _WARNING.findall(table)))):
        raise DeviceError(CORRUPTED_INFOROM)
    return named


def _from_nvml(gpu: NvmlGpu) -> bool:
    try:
        gpu.nvml.DeviceValidateInforom(gpu.handle)
    except DeviceError as error:
        if error.code != CORRUPTED_INFOROM:
            raise
        return True
    return False


def _from_smi(gpu: SmiGpu) -> bool:
    if pci_address(gpu.report.attrib["id"]) in gpu.corrupted():
        return True
    present(gpu.report.findtext("inforom_version/img_version"))  # Not every GPU has one.
    return False


def _judge(is_corrupted: bool, _subject: Subject) -> Problem | None:
    words = "has a corrupted InfoROM, so its records of errors and repairs cannot be trusted"
    return Problem("warning", words, _ADVICE) if is_corrupted else None


INFOROM = GpuCheck("inforom", "No InfoROM is corrupted.", _from_nvml, _from_smi, _judge)
