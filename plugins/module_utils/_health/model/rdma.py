"""A host's RDMA ports, and what stands between them and the GPUs."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

# By counter: how far it may rise, and within how many seconds. These are the limits of NVIDIA's NVSentinel.
ERROR_LIMITS = {
    "link_downed": (0, 1),
    "local_link_integrity_errors": (0, 1),
    "excessive_buffer_overrun_errors": (0, 1),
    "rnr_nak_retry_err": (0, 1),
    "symbol_error": (120, 3600),
    "link_error_recovery": (5, 60),
    "port_rcv_errors": (10, 1),
}


@dataclass(frozen=True)
class CardLink:
    """A PCIe link, or the most that one of its ends can do. The speed is in GT/s, and 0 is not known."""

    lanes: int = 0
    speed: float = 0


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
    # Programs reach a card only through its verbs device. None: the kernel does not show.
    has_verbs: bool | None = None
    # The interfaces of a bond that are down.
    dead_members: tuple[str, ...] = ()
    link: CardLink = CardLink()
    card_link: CardLink = CardLink()
    slot_link: CardLink = CardLink()
    # Since the boot, by the counter's name.
    errors: Mapping[str, int] = field(default_factory=dict)

    @property
    def is_bond(self) -> bool:
        return "_bond_" in self.card

    @property
    def times_lost(self) -> int:
        return self.errors.get("link_downed", 0)

    @property
    def slot(self) -> str:
        return (self.address or "")[:-2]

    @property
    def socket(self) -> tuple[str, int]:
        """Which of its card's ports it is. Most cards have a PCI function for each."""
        return (self.address or "")[-1:], self.number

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
