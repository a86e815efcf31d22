"""Whether a fault is one that the host has had before. A GPU is known by its serial number, whatever its slot."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Optional

from ..._health.model.finding import HOST
from ..._host.model.host import Host
from ..._host.model.identity import Identities

Fault = Mapping[str, Optional[str]]
# As repairs.json has it.
Attempt = Mapping[str, Any]


def identified(faults: Sequence[Fault], host: Host, known: Identities) -> list[Fault]:
    """With each GPU's serial number. That the bus lacks GPUs is a fault of each that it has lost."""
    lost = sorted(known.keys() - {gpu.pci_address for gpu in host.gpus})

    def identify(fault: Fault) -> Iterator[Fault]:
        is_shortfall = (fault["check"], fault["at"]) == ("gpu_count", HOST)
        for address in lost if lost and is_shortfall else [fault["at"] or ""]:
            gpu = known.get(address)
            is_that_gpu = gpu and fault["uuid"] in (None, gpu.uuid)
            yield {**fault, "at": address, **gpu._asdict()} if gpu and is_that_gpu else fault

    return [each for fault in faults for each in identify(fault)]


def as_of_now(faults: Sequence[Fault], host: Host) -> list[Fault]:
    """A fault whose GPU has been replaced is counted for the new one."""
    uuids = {gpu.pci_address: gpu.uuid for gpu in host.gpus}
    return [
        fault
        if fault["uuid"] and fault["uuid"] in uuids.values()
        else {**fault, "uuid": uuids.get(fault["at"] or ""), "serial": None}
        for fault in faults
    ]


def count_repairs(faults: Sequence[Fault], attempts: Sequence[Attempt]) -> int:
    """All that one hold has tried is one repair."""
    holds = (
        {each["hold"] for each in attempts if any(_is_same(now, then) for then in each["faults"])} for now in faults
    )
    return max(map(len, holds), default=0)


def _is_same(now: Fault, then: Fault) -> bool:
    name = next((key for key in ("serial", "uuid") if now.get(key) and then.get(key)), "at")
    return (now["check"], now[name]) == (then["check"], then[name])
