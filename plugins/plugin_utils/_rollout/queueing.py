"""The part of a host's turn in which it waits for its place."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace

from ...module_utils._engine import protocol
from ...module_utils._engine.protocol import Again, End, HostPlan
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from .._link import Link, Lost, NeedsOtherMachine
from .._report.outcomes import counted_steps
from . import census
from .ledger import Ledger
from .limits import is_left_waiting, too_late
from .roster import scheduler_of
from .turn_state import Leave, Stage, Stop, TurnState
from .window import Right, Verdict, Window

# How old a census may be while a host waits for somebody else's drain to end.
_RECOUNT = 30


class Queueing:
    def __init__(self, link: Link, ledger: Ledger, plan: HostPlan, state: TurnState) -> None:
        self._link, self._ledger, self._name, self._plan, self._state = link, ledger, link.name, plan, state
        self._deadline = plan.get("limits", {}).get("deadline")

    @property
    def seconds_left(self) -> float:
        """A host that has begun to change finishes."""
        has_begun = self._state.seen.get("disturbed") or self._state.order.tasks_done
        return float("inf") if self._deadline is None or has_begun else max(self._deadline - time.time(), 0)

    def why_late(self, stage: Stage) -> Verdict | None:
        """For a host that, past its deadline, is about to begin or to wait."""
        state, seen = self._state, self._state.seen
        if self.seconds_left or "status" in seen:
            return None
        if isinstance(stage, Again) and state.order.is_late and not seen.get("opened"):
            return None
        has_waited = seen.get("begun") is None or state.order.is_clear or state.waiting_since
        waits = isinstance(stage, (protocol.Drain, protocol.Wait, protocol.AskRollout))
        return self._late() if waits or (isinstance(stage, Again) and has_waited) else None

    def goes_on(self, right: Right | None, *, busy: bool = False) -> bool:
        """Waits for the right, and says whether the rollout goes on. With none, it only gives way to the others."""
        verdict = None if self._state.order.undoing else self._take(right, busy=busy)
        if verdict:
            self.give_up(verdict)
        return not verdict

    def give_up(self, verdict: Verdict) -> None:
        state, (status, why) = self._state, verdict
        is_untouched = not (state.seen.get("opened") or state.order.is_late)
        if is_untouched and not self.seconds_left and is_left_waiting(self._plan):
            # Only the run that has the host's record may resume it. Without a permit, the engine takes no step.
            state.order, state.next = replace(state.order, is_late=True, permit=None), Again()
            return
        if not self._ledger.require_window().halted_by:
            why = f"{self._plan['msg']} {why}".strip() if status is Status.NOT_STARTED else why
        state.order = replace(state.order, is_late=status is Status.DEFERRED)
        state.seen.update({"status": status, "msg": why})
        state.next = Stop(status, why) if state.seen.get("opened") else End()

    def note(self, hosts: list[str]) -> None:
        """A later run learns of a failed host from this note, if that host cannot be reached by then."""
        disturbing = self._plan.get("turn", {}).get("disturbing", [])
        steps = [step for step in self._plan["steps"] if step["resource"] in disturbing]
        if hosts and hosts != self._state.noted and steps:
            self._state.noted = hosts
            with contextlib.suppress(Lost, NeedsOtherMachine):
                self._link.call("note_halt", hosts=hosts, steps=steps)

    def drop_note(self, window: Window) -> None:
        """For a host that is left for a later run, once the canaries that it waited for have passed."""
        if self._state.noted and not (window.halted_by or window.barred or window.risky_canaries()):
            with contextlib.suppress(Lost, NeedsOtherMachine):
                self._link.call("note_halt", hosts=[], steps=[])

    def _take(self, right: Right | None, *, busy: bool) -> Verdict | None:
        """How the host ends, if the rollout does not go on with it."""
        state = self._state
        if busy and state.order.permit is not None:
            self._link.say("is busy, and lets idle hosts go first")
        state.order = replace(state.order, permit=None)
        with self._ledger.window() as window:
            window.ask(self._name, right, state.kinds, busy=busy)
        if not right:
            return window.why_shut(self._name) if self.seconds_left or window.halted_by else self._late()
        if isinstance(answer := self._await_grant(), Verdict):
            return answer
        soaks = right == "change" and bool(answer.kinds_to_soak(self._name, state.kinds))
        state.order = replace(state.order, permit=state.kinds if right == "change" else None, soaks=soaks)
        self._announce(answer, right)
        return None

    def _late(self) -> Verdict:
        return Verdict(Status.DEFERRED, too_late(self._deadline or 0))

    def _await_grant(self) -> Window | Verdict:
        since, watch, recounts = time.time(), self._ledger.watch(), False
        while True:
            window, expect_more, is_news = next(watch)
            if not (self.seconds_left or window.halted_by):
                return self._late()
            if is_news:
                if answer := self._try(window, expect_more=expect_more):
                    return answer
                recounts = window.recounts(self._name)
            if recounts and _is_stale(window):
                self._count(window)
            self.note([name for name in window.risky_canaries() if name != self._name])
            if time.time() - since > self._state.seconds_between_looks and window.looks_for_lost_hosts(self._name):
                self._state.seconds_between_looks *= 2
                raise Leave({"then": "change"})

    def _try(self, window: Window, *, expect_more: bool) -> Window | Verdict | None:
        """Somebody may have drained or resumed a node, so a fresh census comes before a start, and before giving up."""
        name = self._name
        if verdict := window.why_shut(name):
            may_be_back = window.capacity and window.capacity.taken and not window.halted_by and _is_stale(window)
            return None if may_be_back and not self._count(window) else verdict
        if name not in window.admitted(expect_more=expect_more):
            return None
        if window.needs_room(name) and (problem := self._count(window)):
            return Verdict(Status.DEFERRED, census.uncounted(problem))
        with self._ledger.window() as window:
            if name in window.admitted(expect_more=expect_more) and self.seconds_left:
                window.grant(name)
                return window
        return None

    def _count(self, before: Window) -> str | None:
        """Gives the window a new census, or says why there is none."""
        nodes, problem = [], None
        if where := scheduler_of(self._ledger, self._name):
            peers = census.Censuses(self._ledger).nodes(where) if where["by_name"] else ()
            try:
                nodes = census.ask(self._link, [*where["names"], *peers])
            except Lost:
                raise
            except GpufleetError as error:
                problem = str(error)
        with self._ledger.window() as window:
            if window.capacity:
                in_turn = {name for each in (before, window) for name, place in each.places.items() if place.holds}
                in_turn |= before.places.keys() - window.places.keys()
                window.capacity.note(nodes, claimed=window.left_out, in_turn=in_turn)
                window.capacity.counted_at = time.time()
        return problem

    def _announce(self, window: Window, right: Right) -> None:
        place = window.places[self._name]
        new = sorted(place.kinds if place.chosen else window.unproven(place)) if right == "change" else []
        canary = f", as the canary for {_kinds_in_words(new)}" * bool(new and window.total > 1)
        self._link.say(
            f"starts{canary}: {counted_steps(self._plan['steps'])}" if right == "change" else "starts to drain"
        )


def _is_stale(window: Window) -> bool:
    return window.capacity is not None and time.time() - window.capacity.counted_at > _RECOUNT


def _kinds_in_words(kinds: list[str]) -> str:
    parts = [kind.partition(" on ") for kind in kinds]
    by_model = {model: [each[0] for each in parts if each[2] == model] for _resource, _on, model in parts}
    return ", ".join(" and ".join(resources) + f" on {model}" * bool(model) for model, resources in by_model.items())
