"""Which RDMA ports are the GPUs' own. Hosts have cards for storage and logins too."""

from __future__ import annotations

import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from ..model.rdma import Port, Rdma

_SLOWEST_ROCE, _BOARD = 100, 8
_Switch = tuple[str, ...]


def compute_ports(rdma: Rdma) -> list[Port]:
    """They are of one make, and sit beside the GPUs where the PCI tree shows that."""
    usable = [port for port in rdma.ports if not (port.has_other_use or _is_spare(port, rdma.ports))]
    beside = beside_gpus(rdma, usable)
    # Away from the GPUs, a bond by itself is the host's storage network.
    is_lone_bond = sum(port.is_bond for port in usable) == 1
    makes = defaultdict(list)
    for port in beside or (each for each in usable if not (each.is_bond and is_lone_bond)):
        makes[port.kind, port.model].append(port)
    fit = (ports for ports in makes.values() if _is_meant_for_rdma(ports))
    chosen = max(fit, key=lambda ports: (ports[0].kind != "RoCE", len(ports), full_rate(ports)), default=[])
    if not (beside and chosen):
        return chosen
    return [*_without_surplus(rdma, chosen), *_stand_ins(rdma, chosen, beside)]


def beside_gpus(rdma: Rdma, ports: Sequence[Port]) -> list[Port]:
    switches = _gpus_by_switch(rdma)
    return [port for port in ports if _switch_of(rdma, port.address) in switches]


def full_rate(ports: Sequence[Port]) -> float:
    return max((port.gigabits for port in ports if port.active), default=0)


def describe_ports(ports: Sequence[Port]) -> str:
    """For a comparison with other hosts."""
    return f"{len(ports)} x {full_rate(ports):g} Gb/s {ports[0].kind}" if ports else "absent"


def _is_meant_for_rdma(ports: Sequence[Port]) -> bool:
    """Most servers have an Ethernet card that could do RDMA. A dead port's rate tells nothing, and its past does."""
    if ports[0].kind != "RoCE" or len(ports) >= _BOARD:
        return True
    rate = full_rate(ports)
    return rate >= _SLOWEST_ROCE if rate else any(port.is_bond or port.times_lost for port in ports)


def _is_spare(port: Port, ports: Sequence[Port]) -> bool:
    """Nobody has cabled it: its card's other port is up, and this one has not been up on any card of the make."""
    if port.active or not port.address or port.is_bond:
        return False
    alike = [each for each in ports if each.model == port.model and each.socket == port.socket]
    others = [each.active for each in ports if each.slot == port.slot and each is not port]
    return others == [True] and not any(each.active or each.times_lost for each in alike)


def _without_surplus(rdma: Rdma, ports: Sequence[Port]) -> list[Port]:
    """Where GPUs have as many ports at the full rate as is usual, a further one that is slower serves no GPU."""
    gpus, rate = _gpus_by_switch(rdma), full_rate(ports)
    fitted = Counter(_switch_of(rdma, port.address) for port in ports)
    sound = Counter(_switch_of(rdma, port.address) for port in ports if port.active and port.gigabits == rate)
    usual = statistics.median_low(count / gpus[switch] for switch, count in fitted.items())
    served = {switch for switch in fitted if sound[switch] >= usual * gpus[switch]}
    # Between two switches, the one that has fewer may have lost a card.
    if len(fitted) < 3:
        return list(ports)
    return [
        port
        for port in ports
        if _switch_of(rdma, port.address) not in served or (port.active and port.gigabits == rate)
    ]


def _stand_ins(rdma: Rdma, chosen: Sequence[Port], beside: Sequence[Port]) -> list[Port]:
    """Where most GPUs have a card of the make, the others have the card that is beside them, whatever it is."""
    served = {_switch_of(rdma, port.address) for port in chosen}
    if 2 * len(served) <= len(_gpus_by_switch(rdma)):
        return []
    return [port for port in beside if _switch_of(rdma, port.address) not in served]


def _gpus_by_switch(rdma: Rdma) -> Counter[_Switch]:
    gpus = rdma.bridges.keys() - {port.address for port in rdma.ports}
    return Counter(switch for gpu in gpus if (switch := _switch_of(rdma, gpu)))


def _switch_of(rdma: Rdma, address: str | None) -> _Switch:
    return rdma.bridges.get(address or "", ())[1:2]
