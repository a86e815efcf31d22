"""Finds the hosts whose links are bad, by testing disjoint pairs in a fixed number of rounds."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

ROUNDS = 4
# So few hosts could all be slow in their first pairs, with nothing to compare them with. Each meets every other.
_SMALL = 4

Pair = tuple[str, str]


@dataclass(frozen=True)
class Trial:
    hosts: Pair
    # In GB/s. None if the all-reduce did not end rightly.
    figure: float | None
    floor: float | None = None

    def partner_of(self, host: str) -> str:
        return self.hosts[self.hosts[0] == host]


class Standings:
    """What all trials so far show. A later, faster pair can show that an earlier one was slow."""

    def __init__(self, trials: Sequence[Trial], tolerance: float) -> None:
        self.of: defaultdict[str, list[Trial]] = defaultdict(list)
        for trial in trials:
            for host in trial.hosts:
                self.of[host].append(trial)
        bests = sorted(filter(None, (max(each.figure or 0 for each in own) for own in self.of.values())))
        self.median = statistics.median_high(bests) if bests else None
        # A bad host slows its partner too, so the median may be a slow pair's.
        self.usual = bests[len(bests) * 3 // 4] if bests else 0
        self._least = self.usual * (1 - tolerance / 100)
        self.cleared = {host for trial in trials if self.passes(trial) for host in trial.hosts}

    def passes(self, trial: Trial) -> bool:
        return trial.figure is not None and trial.figure >= max(trial.floor or 0, self._least)

    def witnesses(self, host: str) -> list[str]:
        """The hosts that this one failed with, although they passed with another."""
        failed = (trial for trial in self.of[host] if not self.passes(trial))
        return [trial.partner_of(host) for trial in failed if trial.partner_of(host) in self.cleared]

    def is_settled(self, host: str) -> bool:
        return host in self.cleared or (len(self.of[host]) > 1 and bool(self.witnesses(host)))

    def have_met(self, host: str, other: str) -> bool:
        return any(other in trial.hosts for trial in self.of[host])


def next_pairs(hosts: Sequence[str], standings: Standings) -> list[Pair]:
    """Each suspect meets a host that has passed. Suspects that are left over meet each other."""
    if len(hosts) <= _SMALL:
        return list(_among(hosts, standings))
    free = [host for host in hosts if host in standings.cleared]
    pairs, left_over = [], []
    # Those that a host in good standing has already failed with need another one least.
    for suspect in sorted((each for each in hosts if not standings.is_settled(each)), key=standings.witnesses):
        if partner := next((host for host in free if not standings.have_met(suspect, host)), None):
            free.remove(partner)
            pairs.append((partner, suspect))
        else:
            left_over.append(suspect)
    return [*pairs, *_among(left_over, standings)]


def _among(hosts: Sequence[str], standings: Standings) -> Iterator[Pair]:
    waiting: list[str] = []
    for host in hosts:
        if partner := next((other for other in waiting if not standings.have_met(host, other)), None):
            waiting.remove(partner)
            yield partner, host
        else:
            waiting.append(host)
