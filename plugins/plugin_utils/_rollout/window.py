"""Which hosts may have a turn now. Pure: the ledger keeps this state for the run's workers."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Literal

from ...module_utils._engine.protocol import Round
from .budget import Weight, room_in

# A host may leave service to wait for its jobs without yet being anybody's canary.
Right = Literal["drain", "change"]


@dataclass
class Place:
    kinds: list[str]
    # An earlier run failed on it.
    retry: bool = False
    busy: bool = False
    # Its change could leave it out of reach.
    risky: bool = False
    # It was out of service before this run.
    out: bool = False
    # Counts the hosts in the order in which they started. 0: it has not.
    number: int = 0
    has_worker: bool = False
    # It runs the operator's tasks. If Ansible loses it there, no task of ours follows to say so.
    away: bool = False
    asks: Right | None = None
    holds: Right | None = None


@dataclass
class Window:
    size: int
    forks: int
    total: int
    # The hosts whose turn has not ended, in the order in which Ansible begins them.
    places: dict[str, Place]
    started: int = 0
    proven: list[str] = field(default_factory=list)
    halted_by: list[str] = field(default_factory=list)
    # The hosts that are out of service other than for a turn of this run, and how each counts.
    left_out: dict[str, Weight] = field(default_factory=dict)
    # For a maintenance. See rounds.py.
    round: Round | None = None

    def is_shut(self, name: str) -> bool:
        """The host will never get a turn."""
        place = self.places[name]
        gone = [weight for each, weight in self.left_out.items() if each not in self.places]
        return bool(self.halted_by) or (room_in(self.size, gone) <= 0 and not (place.out or place.holds))

    @property
    def room(self) -> int:
        return room_in(self.size, self.left_out.values())

    def unproven(self, place: Place) -> set[str]:
        return set(place.kinds) - set(self.proven)

    def admitted(self, *, expect_more: bool = True) -> list[str]:
        """Those that may have what they ask for.

        A host that has not begun keeps its place in the queue only while a worker is left for it. Otherwise the hosts
        that wait for it would hold every worker.
        """
        places = self.places.values()
        free = self.size - sum(bool(place.holds) for place in places)
        room = self.room - sum(bool(place.holds) and not place.out for place in places)
        on_trial = {kind for place in places if place.holds == "change" for kind in self.unproven(place)}
        retrying = any(place.retry for place in places)
        expect_more = expect_more and sum(place.has_worker for place in places) < self.forks
        admitted = []
        for name, place in sorted(self.places.items(), key=lambda each: (not each[1].holds, each[1].busy)):
            expected = expect_more and not (place.has_worker or place.busy)
            fits = place.holds or (free > 0 and (room > 0 or place.out or place.retry))
            must_wait = (retrying and not place.retry) or on_trial & set(place.kinds) or not fits
            if (place.asks or expected) and not (must_wait or self.halted_by):
                free -= not place.holds
                room -= not (place.holds or place.out)
                on_trial |= self.unproven(place) if place.asks != "drain" else set()
                admitted.append(name)
        return admitted

    def ask(self, name: str, right: Right | None, kinds: list[str], *, busy: bool) -> None:
        """The host is no longer a canary. It keeps its place in the window only if it is to stay out of service."""
        place = self.places[name]
        place.holds = "drain" if place.holds and not busy else None
        place.has_worker, place.asks, place.kinds, place.busy = True, right, kinds, busy

    def grant(self, name: str) -> None:
        place = self.places[name]
        place.holds, place.asks = place.asks, None

    def number(self, name: str) -> int:
        place = self.places[name]
        if not place.number:
            place.number = self.started = self.started + 1
        return place.number

    def risky_canaries(self) -> list[str]:
        changing = ((name, place) for name, place in self.places.items() if place.holds == "change")
        return [name for name, place in changing if place.risky and self.unproven(place)]

    def lose(self, playing: Collection[str]) -> None:
        for name in [name for name, place in self.places.items() if place.away and name not in playing]:
            self.end(name, proved=[], halts=True)

    def looks_for_lost_hosts(self, name: str) -> bool:
        """Only a new task learns which hosts Ansible still has, so one waiting host goes to see for all."""
        waiting = (each for each, place in self.places.items() if place.asks)
        return any(place.away for place in self.places.values()) and name == next(waiting, None)

    def end(self, name: str, *, proved: list[str], halts: bool, stays_out: Weight | None = None) -> None:
        del self.places[name]
        self.left_out.pop(name, None)
        if stays_out:
            self.left_out[name] = stays_out
        self.proven = sorted({*self.proven, *proved})
        if halts:
            self.halted_by.append(name)
