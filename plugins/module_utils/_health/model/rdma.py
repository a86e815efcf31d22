"""A host's RDMA ports, and what stands between them and the GPUs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Port:
    card: str
    number: int
    kind: str  # InfiniBand, RoCE or EFA
    active: bool
    # The kernel's words, such as "DOWN, Polling".
    state: str
    # A dead port shows a rate too.
    gigabits: float
    # Equal for cards of one make.
    model: str | None = None
    firmware: str | None = None
    address: str | None = None
    # It carries the host's ordinary traffic, manages an NVSwitch, or is a virtual function.
    has_other_use: bool = False

    @property
    def label(self) -> str:
        return self.card if self.number == 1 else f"{self.card} port {self.number}"


@dataclass(frozen=True)
class Rdma:
    ports: tuple[Port, ...] = ()
    # Addresses of InfiniBand and EFA cards that no driver has made an RDMA device of.
    driverless: tuple[str, ...] = ()
    has_peer_memory: bool = False
    kernel: tuple[int, ...] = ()
    is_x86: bool = True
    # By the address of a GPU or a card: the bridges above it, from the root port down.
    bridges: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # By the address of a bridge: its ACS control word, or None if that may not be read.
    acs: Mapping[str, int | None] = field(default_factory=dict)
    # By the address of a GPU or a card: the type of its IOMMU group, if it has one.
    iommu: Mapping[str, str | None] = field(default_factory=dict)
