"""Which hosts may have a turn now. Pure: the ledger keeps this state for the run's workers."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ...module_utils._engine.protocol import Round
from ...module_utils._host.model.status import Status
from .budget import Weight, room_in
from .capacity import Capacity, Tally

# A host may leave service to wait for its jobs without yet being anybody's canary.
Right = Literal["drain", "change"]


class Verdict(NamedTuple):
    status: Status
    why: str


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
    # It has gpu_canary. One that is `early` goes before those, since they need the room that its return makes.
    chosen: bool = False
    early: bool = False
    # The kinds of change that others must not make until it has soaked, and whether that is all that it has left.
    soaks_for: list[str] = field(default_factory=list)
    is_through: bool = False
    # Its turn will not return it to service, or will not take it out.
    stays_out: bool = False
    stays_in: bool = False
    deadline: float | None = None

    @property
    def leads(self) -> bool:
        """It waits for no other host's soak."""
        return self.chosen or self.retry or self.early or bool(self.soaks_for)

    def is_late(self, now: float) -> bool:
        return self.deadline is not None and now >= self.deadline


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
    capacity: Capacity | None = None
    soak_seconds: int = 0
    # The kinds of change that have come as far as a soak. That is enough for the other chosen canaries.
    tried: list[str] = field(default_factory=list)
    # The kinds of change whose canary has gone without passing, and how the hosts end that waited for it.
    barred: dict[str, Verdict] = field(default_factory=dict)
    opened_at: float = 0

    def why_shut(self, name: str) -> Verdict | None:
        """How a host ends that will never get a turn."""
        place = self.places[name]
        if self.halted_by:
            return Verdict(Status.NOT_STARTED, f"The rollout stopped after {', '.join(self.halted_by)} failed.")
        if kinds := self._barred(place):
            status, why = self.barred[min(kinds)]  # The ledger has made plain text of it.
            return Verdict(Status(status), why)
        if room_in(self.size, self._lasting(name).values()) <= 0 and not (place.out or place.holds):
            out = ", ".join(self.left_out)
            return Verdict(Status.NOT_STARTED, f"gpu_batch_size allows no more hosts out of service than {out}.")
        if (
            self.capacity
            and self.needs_room(name)
            and not (tally := Tally(self.capacity, self._lasting(name))).fits(name)
        ):
            return Verdict(Status.NOT_STARTED, tally.why_full(name))
        return None

    def is_shut(self, name: str) -> bool:
        return self.why_shut(name) is not None

    def _lasting(self, name: str) -> dict[str, Weight]:
        """The hosts that are out, but for those whose return it can wait for. Those behind a leader wait for it."""
        returning = set(self.places)
        if self.places[name].leads:
            behind = list(self.places)[list(self.places).index(name) :]
            returning -= {each for each in behind if not self.places[each].holds}
        elif self.soak_seconds:
            returning -= {each for each, place in self.places.items() if place.stays_out and not place.holds}
        return {each: weight for each, weight in self.left_out.items() if each not in returning}

    def _barred(self, place: Place) -> set[str]:
        if not self.barred or place.leads:
            return set()
        pending = {kind for each in self.places.values() if each.leads for kind in (*each.kinds, *each.soaks_for)}
        return self.unproven(place).intersection(self.barred) - pending

    @property
    def room(self) -> int:
        return room_in(self.size, self.left_out.values())

    def needs_room(self, name: str) -> bool:
        return self.capacity is not None and not (self.places[name].holds or self.places[name].stays_in)

    def tally(self) -> Tally | None:
        if self.capacity is None:
            return None
        in_turn = (name for name, place in self.places.items() if place.holds and not place.stays_in)
        return Tally(self.capacity, (*self.left_out, *in_turn))

    def unproven(self, place: Place) -> set[str]:
        return set(place.kinds) - set(self.proven)

    def admitted(self, *, expect_more: bool = True) -> list[str]:
        """Those that may have what they ask for.

        A host that has not begun keeps its place in the queue only while a worker is left for it. Otherwise the hosts
        that wait for it would hold every worker.
        """
        if self.halted_by:
            return []
        places = self.places.values()
        holders = [place for place in places if place.holds]
        free, room = self.size - len(holders), self.room - sum(not place.out for place in holders)
        trials, tally = _Trials(self, holders), self.tally()
        expect_more = expect_more and sum(place.has_worker for place in places) < self.forks
        asking = [
            (name, place)
            for name, place in self.places.items()
            if place.asks or (expect_more and not (place.has_worker or place.busy or place.is_through))
        ]
        admitted = []
        for name, place in sorted(asking, key=lambda each: (not each[1].holds, each[1].busy)):
            fits = place.holds or (free > 0 and (room > 0 or place.out or place.retry))
            counted = None if place.holds or place.stays_in else tally
            if fits and (not counted or counted.fits(name)) and not (trials.holds_back(place) or self._barred(place)):
                free -= not place.holds
                room -= not (place.holds or place.out)
                trials.add(place, place.asks or "change")
                if counted:
                    counted.add(name)
                admitted.append(name)
        return admitted

    def ask(self, name: str, right: Right | None, kinds: list[str], *, busy: bool) -> None:
        """The host is no longer a canary. It keeps its place in the window only if it is to stay out of service."""
        place = self.places[name]
        if place.stays_in and (kinds or right == "drain"):  # It has more to do than its plan had.
            place.stays_in, place.holds = False, None
        place.holds = "drain" if place.holds and not busy else None
        place.has_worker, place.asks, place.kinds, place.busy = True, right, kinds, busy

    def grant(self, name: str) -> None:
        place = self.places[name]
        place.holds, place.asks = place.asks, None

    def number(self, name: str) -> int:
        place = self.places[name]
        if not (place.number or place.is_through):
            place.number = self.started = self.started + 1
        return place.number

    def risky_canaries(self) -> list[str]:
        """Those that a later run must wait for, even if it cannot reach them."""
        return [
            name
            for name, place in self.places.items()
            if place.soaks_for
            or (place.holds == "change" and (place.risky or self.soak_seconds) and self.unproven(place))
        ]

    def lose(self, playing: Collection[str]) -> None:
        for name in [name for name, place in self.places.items() if place.away and name not in playing]:
            self.end(name, proved=[], halts=True)

    def looks_for_lost_hosts(self, name: str) -> bool:
        """Only a new task learns which hosts Ansible still has, so one waiting host goes to see for all."""
        waiting = (each for each, place in self.places.items() if place.asks)
        return any(place.away for place in self.places.values()) and name == next(waiting, None)

    def recounts(self, name: str) -> bool:
        """Only the scheduler knows when somebody else's drain ends, so one host that waits for that asks for all."""
        if not (self.capacity and self.capacity.taken and (tally := self.tally())):
            return False
        waiting = (each for each, place in self.places.items() if place.asks and self.needs_room(each))
        return name == next((each for each in waiting if not tally.fits(each)), None)

    def kinds_to_soak(self, name: str, made: Iterable[str]) -> list[str]:
        """Of the kinds that the host has made or is to make, and those that it owes."""
        place = self.places[name]
        new = set(made) - set(() if place.chosen else self.proven)
        return sorted({*place.soaks_for, *new}) if self.soak_seconds else []

    def begin_soak(self, name: str, kinds: list[str], stays_out: Weight | None) -> None:
        """It gives up its place in the budget, and keeps the others waiting."""
        place = self.places[name]
        self.tried = sorted({*self.tried, *kinds})
        place.soaks_for, place.is_through, place.has_worker = kinds, True, True
        place.kinds, place.asks, place.holds, place.retry, place.out = [], None, None, False, False
        self._return(name, stays_out)

    def followers(self, name: str) -> list[Place]:
        """The hosts that this one's soak keeps from a change."""
        canary = self.places[name]
        waiting = (place for place in self.places.values() if place.kinds and not (place.leads or self.halted_by))
        return [place for place in waiting if canary.chosen or set(place.kinds) & set(canary.soaks_for)]

    def end(
        self, name: str, *, proved: list[str], halts: bool, stays_out: Weight | None = None, bars: Verdict | None = None
    ) -> None:
        """`bars` is for the hosts that no other canary lets make this one's change."""
        place = self.places.pop(name)
        self._return(name, stays_out)
        self.proven = sorted({*self.proven, *proved})
        if bars:
            self.barred.update(dict.fromkeys((*place.kinds, *place.soaks_for), bars))
        if halts:
            self.halt(name)

    def halt(self, name: str) -> None:
        self.halted_by += [name] * (name not in self.halted_by)

    def _return(self, name: str, stays_out: Weight | None) -> None:
        self.left_out.pop(name, None)
        if stays_out:
            self.left_out[name] = stays_out
        if self.capacity:
            self.capacity.counted_at = 0


class _Trials:
    """What the canaries keep the other hosts from, at one moment."""

    def __init__(self, window: Window, holders: Iterable[Place]) -> None:
        self._window, leaders = window, [place for place in window.places.values() if place.leads]
        self._retrying, self._has_chosen = any(each.retry for each in leaders), any(each.chosen for each in leaders)
        self._soaking = {kind for place in leaders for kind in place.soaks_for}
        self._changing: set[str] = set()
        self._draining: set[str] = set()
        for place in holders:
            self.add(place, place.holds)

    def add(self, place: Place, right: Right | None) -> None:
        kinds = self._window.unproven(place).difference(self._window.tried if place.chosen else ())
        if right == "change":
            self._changing |= kinds
        elif self._window.soak_seconds:  # A second host would stand idle all through the first one's soak.
            self._draining |= kinds

    def holds_back(self, place: Place) -> bool:
        if (self._retrying and not place.retry) or not self._changing.isdisjoint(place.kinds):
            return True
        if self._has_chosen and not (place.chosen or place.retry or place.early):
            return True
        is_second = place.asks == "drain" and not (place.holds or place.out or self._draining.isdisjoint(place.kinds))
        return is_second or not (place.leads or self._soaking.isdisjoint(place.kinds))
