"""How many GPU hosts may be out of service in all, and of each failure domain, whoever took them out. Pure."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from ...module_utils._drain.model.node import Standing
from ...module_utils._engine.protocol import HostPlan, Limits
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import hosts_in
from .._report.prose import name_some
from .budget import gpu_hosts

# Hosts that have gpu_domain_batch_size and no domain may all be in one rack.
_UNNAMED = ""


@dataclass(frozen=True)
class Outsider:
    """A host of the inventory that is not in the run. It is never connected to."""

    limits: Limits
    is_held: bool = False


@dataclass(frozen=True)
class Fleet:
    """What a run knows beside its own hosts' plans."""

    # What the schedulers have said, and the host of each node that is not named like it.
    nodes: Sequence[Standing] = ()
    hosts_by_node: Mapping[str, str] = field(default_factory=dict)
    outsiders: Mapping[str, Outsider] = field(default_factory=dict)
    # Why a host's scheduler could not be asked.
    problems: Mapping[str, str] = field(default_factory=dict)

    def host_of(self, node: Standing) -> str:
        return self.hosts_by_node.get(node.name, node.name)


@dataclass
class Capacity:
    most: int | None
    # Each GPU host's domain, or None. A node that the inventory lacks goes by its own name.
    domains: dict[str, str | None]
    sizes: dict[str, int]
    hosts_by_node: dict[str, str]
    # Those that could not be read, and those outside the run that the inventory holds.
    missing: list[str]
    # Those that their scheduler has out, other than for a claim that the run knows of.
    taken: list[str] = field(default_factory=list)
    counted_at: float = 0

    def note(self, nodes: Iterable[Standing], *, claimed: Collection[str], in_turn: Collection[str] = ()) -> None:
        """Takes in a census. A drain of ours may have ended already on a host that was `in_turn` meanwhile."""
        taken = set(self.taken)
        for node in nodes:
            name = self.hosts_by_node.get(node.name, node.name)
            if (name in in_turn and node.may_be_ours) or not (name in self.domains or node.has_gpus):
                continue
            taken.discard(name)
            if node.is_out and not (node.may_be_ours and name in claimed):
                taken.add(name)
        self.taken = sorted(taken)


class Tally:
    """The hosts that are out at one moment."""

    def __init__(self, capacity: Capacity, ours: Iterable[str]) -> None:
        self._capacity = capacity
        self.out = {*capacity.missing, *capacity.taken, *ours}
        self._by_domain = Counter(map(capacity.domains.get, self.out))

    @property
    def room(self) -> int | None:
        return None if self._capacity.most is None else self._capacity.most - len(self.out)

    def room_in(self, domain: str | None) -> int | None:
        size = None if domain is None else self._capacity.sizes.get(domain)
        return None if size is None else size - self._by_domain[domain]

    def fits(self, name: str) -> bool:
        """Work on a host that is out already costs nothing."""
        return name in self.out or not (_is_spent(self.room) or _is_spent(self.room_in(self._domain(name))))

    def add(self, name: str) -> None:
        self._by_domain[self._domain(name)] += name not in self.out
        self.out.add(name)

    def limit_on(self, name: str) -> tuple[str, set[str]]:
        """For a host that does not fit: the limit in words, and the hosts that have used it up."""
        capacity, domain = self._capacity, self._domain(name)
        if _is_spent(self.room) or domain is None:
            return f"gpu_max_unavailable lets {capacity.most} of {len(capacity.domains)} GPU hosts be out", self.out
        where = "without a gpu_failure_domain" if domain == _UNNAMED else f"of the domain {domain}"
        out = {each for each in self.out if self._domain(each) == domain}
        return f"gpu_domain_batch_size lets {capacity.sizes[domain]} of the hosts {where} be out", out

    def why_full(self, name: str) -> str:
        limit, out = self.limit_on(name)
        return f"{limit}, and these are out of service: {name_some(out)}. Bring one back, or raise the limit."

    def _domain(self, name: str) -> str | None:
        return self._capacity.domains.get(name)


def capacity_of(plans: Mapping[str, HostPlan], fleet: Fleet, claimed: Collection[str], now: float) -> Capacity | None:
    """None if no host of the run has such a limit. Where hosts have different values, the smallest applies."""
    limits = {name: plan["limits"] for name, plan in plans.items() if "limits" in plan}
    if not any("max_unavailable" in each or "domain_batch_size" in each for each in limits.values()):
        return None
    missing = [name for name, plan in plans.items() if plan["status"] in (Status.UNREACHABLE, Status.FAILED)]
    missing += [name for name, plan in plans.items() if plan.get("dropped") and name not in missing]
    if any(node.has_gpus for node in fleet.nodes):
        without_gpus = {fleet.host_of(node) for node in fleet.nodes if not node.has_gpus} - {*gpu_hosts(plans)}
        missing = [name for name in missing if name not in without_gpus]
    missing += [name for name, each in fleet.outsiders.items() if each.is_held]
    limits.update({name: each.limits for name, each in fleet.outsiders.items()})
    # A scheduler may know nothing of GPUs.
    listed = [fleet.host_of(node) for node in fleet.nodes if node.has_gpus]
    listed = listed or [name for name in map(fleet.host_of, fleet.nodes) if name in fleet.outsiders]
    others = (name for name in listed if plans.get(name, {}).get("status") != Status.SKIPPED)
    domains = {name: _domain_in(limits.get(name, {})) for name in (*gpu_hosts(plans), *claimed, *missing, *others)}
    own = {name: limits[name] for name in domains if name in plans and name in limits}
    counts, sizes = Counter(domains.values()), dict[str, int]()
    for name, each in own.items():
        if "domain_batch_size" in each and (domain := domains[name]) is not None:
            size = hosts_in(each["domain_batch_size"], counts[domain])
            sizes[domain] = min(size, sizes.get(domain, size))
    shares = {each["max_unavailable"] for each in own.values() if "max_unavailable" in each}
    most = min((hosts_in(share, len(domains)) for share in shares), default=None)
    capacity = Capacity(most, domains, sizes, dict(fleet.hosts_by_node), missing, counted_at=now)
    capacity.note(fleet.nodes, claimed=claimed)
    return capacity


def why_holds_exceed(capacity: Capacity | None, new: Iterable[str], out: Iterable[str]) -> str | None:
    if capacity is None:
        return None
    tally = Tally(capacity, out)
    for name in new:
        if not tally.fits(name):
            return f"gpu_hold would take too many hosts out, since {tally.limit_on(name)[0]}."
        tally.add(name)
    return None


def spread(names: Iterable[str], capacity: Capacity | None) -> list[str]:
    """Spaces each domain's hosts evenly. One that waits keeps its worker, so a rack must not come all at once."""
    names = list(names)
    if not (capacity and capacity.sizes):
        return names
    counts, seen, position = Counter(map(capacity.domains.get, names)), Counter[object](), {}
    for name in names:
        domain = capacity.domains.get(name)
        position[name] = seen[domain] / counts[domain]
        seen[domain] += 1
    return sorted(names, key=position.__getitem__)


def _domain_in(limits: Limits) -> str | None:
    return limits.get("failure_domain", _UNNAMED if "domain_batch_size" in limits else None)


def _is_spent(room: int | None) -> bool:
    return room is not None and room <= 0
