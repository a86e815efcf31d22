"""Which RDMA ports NCCL is to use. Left to itself it takes every one that is up, storage cards among them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._health.model.rdma import Port

HCA = "NCCL_IB_HCA"


def naming(ports: Sequence[Port]) -> str | None:
    """Without `=` the names are prefixes. EFAs are driven by AWS's plugin, which does not read the variable."""
    names = [f"{port.card}:{port.number}" for port in ports if port.kind != "EFA"]
    return f"={','.join(names)}" if names else None


def named_in(configuration: str) -> str | None:
    """What an nccl.conf sets."""
    found = re.search(rf"^{HCA}=(.*)", configuration, re.M)
    return found[1].strip() if found else None


def selected_by(names: str, ports: Sequence[Port]) -> list[Port]:
    """The ports that NCCL takes for this value of the variable."""
    excludes, names = names.startswith("^"), names.removeprefix("^")
    is_exact, entries = names.startswith("="), [each.split(":") for each in names.removeprefix("=").split(",") if each]

    def is_named(port: Port) -> bool:
        return any(
            (port.card == card if is_exact else port.card.startswith(card)) and rest[:1] in ([], [str(port.number)])
            for card, *rest in entries
        )

    return [port for port in ports if not entries or is_named(port) != excludes]
