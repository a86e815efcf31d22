"""RDMA cards: fitting them, their faults, and their files in /sys. No traffic passes through them."""

from __future__ import annotations

import struct

from gpusim.errors import SimulatorError
from gpusim.fault_options import number, one_of
from gpusim.state import PciDevice, RdmaCard, State

# The prefix of the name, the vendor, the device, the class, the link layer and Gb/s.
KINDS = {
    "infiniband": ("mlx5_", 0x15B3, 0x1021, 0x020700, "InfiniBand", 400),
    "roce": ("mlx5_", 0x15B3, 0x1021, 0x020000, "Ethernet", 400),
    "bond": ("mlx5_bond_", 0x15B3, 0x1021, 0x020000, "Ethernet", 200),
    "efa": ("rdmap", 0x1D0F, 0xEFA1, 0x020000, "Unknown", 100),
}
SPEEDS = {100: "4X EDR", 200: "4X HDR", 400: "4X NDR"}
ACS_ON = 0x1D
COUNTERS = (
    *("link_downed", "link_error_recovery", "local_link_integrity_errors", "excessive_buffer_overrun_errors"),
    *("symbol_error", "port_rcv_errors"),
)


def rdma_cards(state: State, kind: str = "infiniband", count: str = "") -> None:
    """One beside each GPU, on the next bus. More than that share the GPUs in turn."""
    prefix, vendor, device, pci_class, _, gigabits = KINDS[one_of(kind, list(KINDS))]
    state.rdma_cards = []
    taken = {gpu.address for gpu in state.gpus}
    for index in range(number(count) if count else len(state.gpus)):
        gpu = state.gpus[index % len(state.gpus)]
        slots = (f"0000:{int(gpu.address[5:7], 16) + 1:02x}:{slot:02x}.0" for slot in range(256))
        taken.add(address := next(each for each in slots if each not in taken))
        card = PciDevice(address=address, vendor=vendor, device=device, pci_class=pci_class)
        state.rdma_cards.append(
            RdmaCard(name=f"{prefix}{index}", device=card, beside=gpu.address, kind=kind, gigabits=gigabits)
        )


def _card(state: State, card: str) -> RdmaCard:
    cards = state.rdma_cards or []
    if number(card) >= len(cards):
        raise SimulatorError(f"there is no RDMA card {card}; rdma-cards fits some")
    return cards[int(card)]


def rdma_down(state: State, card: str) -> None:
    _card(state, card).up = False


def rdma_rate(state: State, card: str, gigabits: str = "200") -> None:
    _card(state, card).gigabits = int(one_of(gigabits, list(map(str, SPEEDS))))


def rdma_width(state: State, card: str, width: str = "8") -> None:
    _card(state, card).lanes = int(one_of(width, ["1", "2", "4", "8", "16"]))


def rdma_no_verbs(state: State, card: str) -> None:
    _card(state, card).has_verbs = False


def rdma_errors(state: State, card: str, counter: str = "link_downed", count: str = "1") -> None:
    counters = _card(state, card).counters or {}
    _card(state, card).counters = counters | {one_of(counter, list(COUNTERS)): counters.get(counter, 0) + number(count)}


def acs(state: State, card: str) -> None:
    _card(state, card).redirects = True


def iommu(state: State, mode: str = "DMA-FQ") -> None:
    state.iommu = one_of(mode, ["identity", "DMA", "DMA-FQ"])


def port_files(card: RdmaCard) -> dict[str, str]:
    """A dead port shows 40 Gb/s, as in the captures."""
    return {
        "state": "4: ACTIVE" if card.up else "1: DOWN",
        "phys_state": "5: LinkUp" if card.up else "2: Polling",
        "rate": f"{card.gigabits} Gb/sec ({SPEEDS[card.gigabits]})" if card.up else "40 Gb/sec (4X QDR)",
        "link_layer": KINDS[card.kind][4],
        **{f"counters/{name}": str((card.counters or {}).get(name, 0)) for name in COUNTERS if card.kind != "efa"},
    }


def link_files(card: RdmaCard) -> dict[str, str]:
    """A ConnectX-7's, as in the Dell's capture. What an EFA shows is not known."""
    widths = {"current_link_width": str(card.lanes), "max_link_width": "16"}
    speeds = dict.fromkeys(("current_link_speed", "max_link_speed"), "32.0 GT/s PCIe")
    return {} if card.kind == "efa" else widths | speeds


def bridges_above(address: str, gpu: str) -> list[str]:
    """The root port, the switch and its downstream port. They have a domain of their own, to stay clear of all else."""
    bus, downstream = gpu[5:7], 0 if address == gpu else 1 + int(address[8:10], 16)
    return [f"0001:{bus}:00.0", f"0002:{bus}:00.0", f"0003:{bus}:{downstream:02x}.0"]


def bridge_config(*, redirects: bool) -> bytes:
    """Error reporting comes first among the extended capabilities, and points to ACS."""
    config = bytearray(4096)
    struct.pack_into("<I", config, 0x100, 0x170 << 20 | 1 << 16 | 0x01)
    struct.pack_into("<IHH", config, 0x170, 1 << 16 | 0x0D, 0x5F, ACS_ON * redirects)
    return bytes(config)


FAULTS = (rdma_cards, rdma_down, rdma_rate, rdma_width, rdma_no_verbs, rdma_errors, acs, iommu)
