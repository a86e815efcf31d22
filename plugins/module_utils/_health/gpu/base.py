"""What a check of a single GPU is made of."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar
from xml.etree.ElementTree import Element

from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from ..._host.nvml_binding import Binding
from ..._host.smi_output import matching
from ..model.finding import Advice, FindingStatus

T = TypeVar("T")
# How many lanes or links each GPU has, by PCI address and by the name of the check.
Figures = Mapping[str, Mapping[str, int]]


@dataclass(frozen=True)
class NvmlGpu:
    nvml: Binding
    handle: Any
    gpu: Gpu
    branch: int


@dataclass(frozen=True)
class SmiGpu:
    # Its part of `nvidia-smi -q -x`, and of `nvidia-smi nvlink -s`.
    report: Element
    links: Callable[[], str]
    # The addresses of the GPUs whose InfoROM is corrupted.
    corrupted: Callable[[], Collection[str]] = frozenset

    def count(self, path: str, unit: str = "") -> int:
        return int(matching(self.report.findtext(path), rf"(\d{{1,20}}){unit}"))

    def is_yes(self, path: str) -> bool:
        return matching(self.report.findtext(path), "(Yes|No)") == "Yes"


@dataclass(frozen=True)
class Subject:
    host: Host
    gpu: Gpu
    # The same reading of the host's GPUs of this model, this one among them.
    peers: Sequence[Any]
    # The most that the check has noted of this GPU, or 0.
    earlier: int = 0


@dataclass(frozen=True)
class Evidence:
    """Of how many lanes or links a GPU should have. Without any, none is missed."""

    count: int
    # Whose count that is, with a verb.
    source: str
    is_remembered: bool = False


class Problem(NamedTuple):
    status: FindingStatus
    # They follow the GPU's name.
    words: str
    advice: Advice


@dataclass(frozen=True)
class GpuCheck(Generic[T]):
    """A reader returns None, or raises DeviceError for "not supported", where the GPU has no such thing."""

    name: str
    passed: str
    from_nvml: Callable[[NvmlGpu], T | None]
    from_smi: Callable[[SmiGpu], T | None]
    judge: Callable[[T, Subject], Problem | None]
    # What a pass says of a GPU.
    seen: Callable[[T, Subject], str] | None = None
    # The count that later checks are to compare with, or 0.
    to_remember: Callable[[T, Subject], int] | None = None
    # The reading of a GPU that says that it has no such thing, although it had it or a sibling has it.
    when_gone: T | None = None


@dataclass(frozen=True)
class Readings:
    """One GPU's, by the name of the check."""

    values: Mapping[str, Any] = field(default_factory=dict)
    # Why something that the GPU may well have could not be read.
    unreadable: Mapping[str, str] = field(default_factory=dict)
    # In degrees Celsius.
    temperature: int | None = None
