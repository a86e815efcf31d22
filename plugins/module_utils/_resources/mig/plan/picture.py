"""A GPU's slices as one line of text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from ...._host.model.gpu import Gpu, MigProfile, Slot, on_off, placement_units, slots_of


def slot_name(slot: Slot) -> str:
    if slot.compute == (slot.profile.slices,):
        return slot.profile.name
    return f"{slot.profile.name}({'+'.join(f'{size}c' for size in slot.compute) or 'empty'})"


def draw(profiles: Sequence[MigProfile], slots: Sequence[Slot], notes: Mapping[int, str] | None = None) -> str:
    """`[0-3 3g.40gb kept][4 1g.10gb created][5-7 free]`. Notes are by start."""
    cells, position = [], 0

    def cell(start: int, end: int, text: str) -> None:
        if end > start:
            cells.append(f"[{start}{f'-{end - 1}' if end - start > 1 else ''} {text}]")

    for slot in slots:
        cell(position, slot.start, "free")
        position = slot.start + slot.profile.size
        cell(slot.start, position, f"{slot_name(slot)} {(notes or {}).get(slot.start, '')}".strip())
    cell(position, placement_units(profiles), "free")
    return "".join(cells)


def draw_gpu(gpu: Gpu) -> str:
    if gpu.error:
        return f"unknown ({gpu.error})"
    pending = "" if gpu.mig.pending == gpu.mig.current else f" (MIG pending {on_off(gpu.mig.pending)})"
    return (draw(gpu.profiles or (), slots_of(gpu)) if gpu.mig.current else f"MIG {on_off(gpu.mig.current)}") + pending
