"""A host's state before a change, as its record keeps it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypedDict

from .._saved.state import SavedGpu


class DriverBefore(TypedDict, total=False):
    """An older record has only the first three."""

    version: str | None
    source: str | None
    module: str | None
    worked: bool
    options: dict[str, str]
    # The packages that were held, if it had no pin.
    unpinned: list[str] | None


class PartBefore(TypedDict):
    """Of a part above the driver. Both have versions by package."""

    packages: dict[str, str]
    pin: dict[str, str]


class CudaBefore(PartBefore):
    link: str | None
    is_link_set: bool
    # The text of the file for the login path.
    profile: str | None
    # The toolkit that the change was to bring.
    asked: str | None


class DcgmBefore(PartBefore):
    is_enabled: bool
    is_active: bool


class RdmaBefore(TypedDict):
    # The texts of ours, by path.
    files: dict[str, str]
    packages: list[str]


class State(TypedDict, total=False):
    """Each resource's `snapshot` gives its own keys."""

    driver: DriverBefore
    # The release of the kernel that ran. An older record lacks it.
    kernel: str
    toolkit: str | None
    cuda: CudaBefore
    nccl: PartBefore
    dcgm: DcgmBefore
    rdma: RdmaBefore
    # By PCI address.
    ecc: dict[str, bool | None]
    # What the GPUs had, and what was to be restored at boot.
    gpus: dict[str, SavedGpu]
    boot: dict[str, SavedGpu]


@dataclass(frozen=True)
class Snapshot:
    """That state, and the parts of it that are to come back: by PCI address, or under "host"."""

    before: State = field(default_factory=State)
    touched: Mapping[str, list[str]] = field(default_factory=dict)

    def has(self, part: str) -> bool:
        return part in self.touched.get("host", ())
