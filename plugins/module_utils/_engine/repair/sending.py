"""Hands the files of a case's evidence to the controller. Nothing here writes."""

from __future__ import annotations

import base64
import gzip
import os
import re
import stat

from ..._host.machine import Machine
from ..._host.model.errors import Refused

FOLDER = "/var/log/gpufleet"
EVIDENCE_FOLDER = re.compile(rf"{FOLDER}/evidence-([0-9]{{8}}-[0-9]{{6}})")
# Of all files together, as they travel. A bug report of eight GPUs has a few.
MOST_MIB = 64


def send_evidence(machine: Machine, folder: str) -> dict[str, object]:
    """Each file is compressed with gzip, and in base64. The small ones go first, and a long log keeps its end."""
    if not EVIDENCE_FOLDER.fullmatch(folder) or not machine.exists(folder):
        raise Refused(f"The host has no evidence in {folder}.")
    files, left_out, room = {}, [], MOST_MIB * 2**20
    for path in sorted(machine.glob(f"{folder}/*"), key=lambda path: machine.path(path).lstat().st_size):
        name, is_file = os.path.basename(path), stat.S_ISREG(machine.path(path).lstat().st_mode)
        packed, is_cut = _packed(machine, path) if is_file else (b"", True)
        if fits := 0 < len(packed) <= room:
            files[name], room = base64.b64encode(packed).decode(), room - len(packed)
        if is_cut or not fits:
            left_out.append(name)
    return {"files": files, "left_out": left_out}


def _packed(machine: Machine, path: str) -> tuple[bytes, bool]:
    """With whether a part of it is missing."""
    with os.fdopen(machine.open(path), "rb") as file:
        excess = os.fstat(file.fileno()).st_size - MOST_MIB * 2**20
        if path.endswith(".gz"):
            return (b"", True) if excess > 0 else (file.read(), False)
        file.seek(max(excess, 0))
        return gzip.compress(file.read(MOST_MIB * 2**20), compresslevel=3), excess > 0
