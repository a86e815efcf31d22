"""The claim that failed health checks make."""

from __future__ import annotations

from collections.abc import Sequence

from ..._health.model.finding import Finding
from ..._host.model.gpu import Gpu
from ..._host.model.host import Host
from .hold import LONGEST_REASON, Hold


def faults_of(host: Host, failed: Sequence[Finding]) -> list[dict[str, str | None]]:
    """What tells whether a fault has come back. An index may move, and a lost GPU may not tell its UUID."""
    found = ((each, gpu_of(host, each)) for each in failed if each.check != "cuda" or len(failed) == 1)
    return [
        {"check": each.check, "at": gpu.pci_address if gpu else each.target, "uuid": gpu.uuid if gpu else None}
        for each, gpu in found
    ]


def gpu_of(host: Host, finding: Finding) -> Gpu | None:
    return next((gpu for gpu in host.gpus if gpu.label == finding.target), None)


def hold_for(host: Host, failed: Sequence[Finding], now: float) -> Hold:
    return Hold(reason_for(failed), "health", now, faults_of(host, failed))


def reason_for(failed: Sequence[Finding]) -> str:
    """For a scheduler's list of nodes."""
    first = failed[0].message.split("\n")[0].rstrip(".")
    text = "".join(letter if letter.isprintable() and letter != '"' else " " for letter in first)
    return text[: LONGEST_REASON - 20] + f" (and {len(failed) - 1} more)" * (len(failed) > 1)
