"""What NCCL's log, at the level INFO, says of the way that it took between hosts."""

from __future__ import annotations

import re

SOCKETS = "sockets"


def network_of(log: str) -> str | None:
    """AWS's plugin keeps its name when it finds no EFA, and sends over TCP."""
    names = re.findall(r"NCCL INFO Using network (.+)", log)
    over_tcp = re.search(r"NET/OFI Selected provider is (tcp|sockets)\b", log, re.I)
    if over_tcp or any(name.strip() == "Socket" for name in names):
        return SOCKETS
    return f"{names[0].strip()}{' with GPUDirect' * ('/GDRDMA' in log)}" if names else None
