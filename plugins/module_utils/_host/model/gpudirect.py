"""The ways in which an RDMA card can reach a GPU's memory."""

from __future__ import annotations

PEER_MEMORY_MODULES = ("nvidia_peermem", "nv_peer_mem", "efa_nv_peermem")
_DMA_BUF_KERNEL = (5, 12)


def has_dma_buf(flavour: str | None, kernel: tuple[int, ...]) -> bool:
    """It then needs no peer memory module."""
    return flavour == "open" and kernel >= _DMA_BUF_KERNEL
