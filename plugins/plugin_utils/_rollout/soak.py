"""The part of a canary's turn in which it works, and is watched, before the others make its change."""

from __future__ import annotations

import contextlib
import time
from dataclasses import replace
from typing import cast

from ...module_utils._engine.protocol import SoakReply
from ...module_utils._engine.soaking import Moment
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.values import moment
from .._draining import Draining
from .._link import RECONNECT, Link
from . import census
from .canaries import not_passed
from .ledger import Ledger
from .pace import duration
from .roster import scheduler_of
from .turn_state import SoakState, TurnState
from .window import Verdict, Window

_BETWEEN_CHECKS = 60
# A halt ends the soak, so the window is looked at more often than the host.
_BETWEEN_LOOKS = 5


class Soaker:
    """Each stage runs on one machine, and is taken again if the task must first move there."""

    def __init__(self, link: Link, ledger: Ledger, state: TurnState, soak: SoakState) -> None:
        self._link, self._ledger, self._name, self._state, self._soak = link, ledger, link.name, state, soak

    def step(self) -> None:
        stages = {
            "first_census": self._first_census,
            "begin": self._begin,
            "watch": self._watch,
            "last_census": self._last_census,
            "end": self._end,
            "take_out": self._take_out,
        }
        stages[str(self._soak.stage)]()

    def _first_census(self) -> None:
        self._soak.out, self._soak.stage = self._why_out(), "begin"

    def _begin(self) -> None:
        soak, window = self._soak, self._window()
        if not (reply := self._look("begin")):
            return
        soak.out = soak.out or _first_reason(reply)
        soak.ends_at = time.time() + window.soak_seconds - reply["seconds"]
        # Without jobs, it can vouch only for hosts that will get none either.
        if soak.out and {place.stays_out for place in window.followers(self._name)} != {True}:
            self._give_way(is_bound=window.places[self._name].chosen or soak.is_owed)
            return
        soak.stage = "watch"
        if self._followers(window, soak.ends_at) and soak.ends_at > time.time():
            self._state.timeline["soaking"] = time.time()
            self._link.say(f"soaks for {duration(soak.ends_at - time.time())}, and the others wait")
        if soak.out:
            self._call("void")  # A later run may have other hosts, and must not count this time.
            self._state.warnings.append(f"It has had no job in its soak, since it is out of service: {soak.out}.")

    def _give_way(self, *, is_bound: bool) -> None:
        """A host that gets no job shows nothing of how jobs will fare on the others."""
        soak = self._soak
        self._call("void" if is_bound else "forget")
        self._state.warnings.append(f"It cannot soak, since it is out of service: {soak.out}.")
        soak.stage, soak.bars = None, Verdict(Status.NOT_STARTED, not_passed([self._name])) if is_bound else None

    def _watch(self) -> None:
        soak, next_check = self._soak, time.time() + _BETWEEN_CHECKS
        while (now := time.time()) < soak.ends_at:
            if not self._followers(self._window(), soak.ends_at):
                self._leave_to_later_run()
                return
            if now >= next_check:
                soak.taken_out = "" if soak.out else self._why_out_meanwhile()
                self._look("look")
                return
            time.sleep(max(min(soak.ends_at - now, _BETWEEN_LOOKS), 0.2))
            self._link.require_controller()
        soak.stage = "last_census"

    def _leave_to_later_run(self) -> None:
        soak, seen = self._soak, self._state.seen
        until = f"until {moment(soak.ends_at)}"
        seen["msg"] = f"{seen['msg']} Its soak lasts {until}, and a later run judges it.".strip()
        why = f"The canary {self._name} soaks {until}, which is after gpu_deadline. Run again then."
        soak.stage, soak.bars = None, Verdict(Status.DEFERRED, why)

    def _last_census(self) -> None:
        soak = self._soak
        soak.taken_out = "" if soak.out else self._why_out()
        soak.stage = "end"

    def _end(self) -> None:
        soak = self._soak
        if self._look("void" if soak.taken_out else "look" if soak.out else "pass"):
            if soak.out:
                self._call("forget")
            soak.stage, soak.has_passed = None, True
            self._link.say("has passed its soak")

    def _look(self, when: Moment) -> SoakReply | None:
        """None if the canary has failed."""
        soak, reply = self._soak, self._call(when)
        taken_out = "" if soak.out or when == "begin" else soak.taken_out or _first_reason(reply)
        if not (problem := reply["problem"] or f"It was taken out of service: {taken_out}." * bool(taken_out)):
            return reply
        if not reply["problem"] and when != "void":
            self._call("void")
        seen = self._state.seen
        seen.update({"status": Status.FAILED, "msg": f"It has failed its soak. {problem}"})
        seen["findings"] = reply["findings"] or seen.get("findings", [])
        is_to_drain = reply["hold"] and scheduler_of(self._ledger, self._name)
        self._state.draining = Draining("drained", hold=reply["hold"]) if is_to_drain else None
        soak.stage = "take_out" if is_to_drain else None
        with self._ledger.window() as window:  # At once, since the drain may take a while.
            window.halt(self._name)
        return None

    def _take_out(self) -> None:
        state = self._state
        if draining := state.draining:
            draining.step(self._link)
            state.warnings += [*draining.warnings, *[draining.result["msg"]] * bool(draining.result.get("failed"))]
            state.draining = replace(draining, warnings=[]) if draining.stage else None
            state.seen["drained"] = not draining.result.get("failed")
        else:
            self._soak.stage = None

    def _call(self, when: Moment) -> SoakReply:
        answer = self._link.call_reconnecting(RECONNECT, "soak", verb=self._soak.verb, moment=when)
        if answer.get("failed"):
            raise GpufleetError(answer["msg"])
        reply = cast("SoakReply", answer)
        self._state.seen.update({"claims": reply["claims"], "sick": reply["sick"]})
        return reply

    def _why_out(self) -> str:
        """By the scheduler's word. Empty for a node that takes jobs."""
        if not (where := scheduler_of(self._ledger, self._name)):
            return ""
        node = census.own_node(where, {each.name: each for each in census.ask(self._link, where["names"])})
        return f"{node.reason} ({node.by})" if node and node.is_out else ""

    def _why_out_meanwhile(self) -> str:
        """Only the last look needs an answer. A delegate gets no other, since each way there nests an include."""
        if (where := scheduler_of(self._ledger, self._name)) and not where["delegate"]:
            with contextlib.suppress(GpufleetError):
                return self._why_out()
        return ""

    def _followers(self, window: Window, when: float) -> bool:
        """Whether any host could begin then."""
        return any(not place.is_late(when) for place in window.followers(self._name))

    def _window(self) -> Window:
        return self._ledger.require_window()


def _first_reason(reply: SoakReply) -> str:
    return next((claim["reason"].rstrip(".") for claim in reply["claims"]), "")
