"""One host's turn, as the controller sees it. The engine on the host says what comes next, and this makes it happen."""

from __future__ import annotations

import time
import uuid
from dataclasses import asdict, replace
from typing import cast, get_args

from ...module_utils._engine import protocol
from ...module_utils._engine.lifecycle.gate import OTHER_RUN
from ...module_utils._engine.protocol import Again, End, HostPlan, TurnReply, decode_next
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._draining import WaitNotice
from .._link import RECONNECT, Link, NeedsOtherMachine, Reply
from . import closing, timeline
from .budget import needs_no_place
from .drainer import Drainer
from .ledger import Ledger
from .queueing import Queueing
from .soak import Soaker
from .turn_state import (
    Finish,
    KeepOut,
    Leave,
    Soaking,
    SoakState,
    Stage,
    Start,
    Stop,
    first_state,
    load_state,
    stored_state,
)


class Turn:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link, self._ledger, self._name = link, ledger, link.name
        self._plan: HostPlan
        if paused := ledger.read("turn", link.name):
            self._plan, self._state = paused["plan"], load_state(paused["state"])
        else:
            self._plan, window = ledger.read("outcome", link.name), ledger.peek()
            self._state = first_state(self._plan, uuid.uuid4().hex, link.controller, window.round if window else None)
            self._state.timeline["queued"] = (window and window.opened_at) or time.time()
        self._notice = WaitNotice(link)
        self._queueing = Queueing(link, ledger, self._plan, self._state)
        self._drainer = Drainer(link, self._plan, self._state, self._queueing, self._notice)

    def run(self) -> Reply:
        """Says that the turn has `ended`, or which of the playbooks' task files is to follow `then`."""
        while stage := self._state.next:
            try:
                began = time.time()
                self._take_stage(stage)
                timeline.note_stage(self._state, began)
            except (NeedsOtherMachine, Leave) as pause:
                reply = pause.args[0] if isinstance(pause, Leave) else {"then": "scheduler", "delegate": str(pause)}
                self._pause()
                return {"ended": False, **reply}
            except GpufleetError as error:
                self.abandon(str(error), error.status)
        return {"ended": True}

    def fail_tasks(self, why: str) -> None:
        self._state.next = Stop(Status.FAILED, f"gpu_{self._state.order.tasks_done[-1]} failed: {why}")

    def abandon(self, why: str, status: Status = Status.FAILED) -> None:
        """End the turn with no further word to the host. Its record lets the next run go on."""
        why = f"Its soak could not be judged. {why}" if self._state.soak else why
        state = self._state
        state.seen.update({"status": status, "msg": why})
        self._close(may_be_out=not state.soak and bool(state.order.held or state.drained or state.draining))

    def _take_stage(self, stage: Stage) -> None:
        if late := self._queueing.why_late(stage):
            self._queueing.give_up(late)
        elif isinstance(stage, Start):
            self._start()
        elif isinstance(stage, Soaking):
            self._soak()
        elif isinstance(stage, KeepOut):
            if self._drainer.keep_out(stage):
                self._close(may_be_out=not needs_no_place(self._plan))
        elif isinstance(stage, Stop):
            self._call_engine(stage.status, stage.why)
        elif isinstance(stage, Finish):
            self._call_engine("finish")
        else:
            self._follow_engine(stage)

    def _follow_engine(self, stage: protocol.Next) -> None:
        if isinstance(stage, Again):
            self._call_engine()
        elif isinstance(stage, protocol.AskRollout):
            self._ask(stage)
        elif isinstance(stage, protocol.Wait):
            self._wait(stage)
        elif isinstance(stage, protocol.RunTasks):
            self._run_tasks(stage)
        elif isinstance(stage, protocol.AwaitReboot):
            self._await_reboot(stage)
        elif isinstance(stage, protocol.Drain):
            self._drainer.drain(stage)
        elif isinstance(stage, protocol.TakeOut):
            self._drainer.take_out(stage)
        elif isinstance(stage, protocol.LookForRun):
            self._look_for_run(stage)
        else:
            self._follow_ending(stage)

    def _follow_ending(self, stage: protocol.Resume | protocol.FindDrain | protocol.StayOut | End) -> None:
        if isinstance(stage, protocol.Resume):
            self._drainer.resume()
        elif isinstance(stage, protocol.FindDrain):
            self._drainer.find_drain()
        elif isinstance(stage, protocol.StayOut):
            self._drainer.stay_out(stage)
        elif isinstance(stage, End):
            self._end()
        else:
            protocol.unhandled(stage)

    def _pause(self) -> None:
        self._ledger.write({"plan": self._plan, "state": stored_state(self._state)}, "turn", self._name)
        # This outcome stands if no task of ours follows.
        lost = {"status": Status.UNREACHABLE, "msg": "Ansible lost the host in the middle of its turn."}
        self._ledger.write({**lost, "steps": self._state.seen.get("steps")}, "outcome", self._name)

    def _start(self) -> None:
        if label := self._plan.get("hold"):
            if needs_no_place(self._plan) or self._queueing.goes_on("drain"):
                self._state.next = KeepOut(label)
        elif self._plan["status"] != Status.WOULD_CHANGE:  # It only owes a soak.
            self._state.seen = {"status": self._plan["status"], "msg": self._plan["msg"]}
            self._begin_soak(self._ledger.require_window().kinds_to_soak(self._name, ()))
        # A busy host takes no turn until it is known what it has to wait for.
        elif self._queueing.goes_on(None if self._plan["turn"]["busy"] else "change", busy=self._plan["turn"]["busy"]):
            self._state.next = Again()

    def _call_engine(self, then: str = "", why: str = "") -> None:
        state, in_effect = self._state, self._plan["in_effect"]
        order = replace(state.order, waited=time.time() - state.waiting_since if state.waiting_since else 0)
        patience = (
            in_effect["reboot_timeout"] if in_effect["allow_reboot"] else min(RECONNECT, in_effect["reboot_timeout"])
        )
        details = {"order": asdict(order), "then": then, "why": why, "onward": self._drainer.onward()}
        answer = self._link.call_reconnecting(patience, "change", **details)
        ahead = answer.pop("onward", [])
        if answer.get("failed"):
            raise GpufleetError(" ".join(filter(None, (why, answer["msg"]))))
        reply: TurnReply = cast("TurnReply", answer)
        earlier_figures = state.seen.get("benchmark") or {}
        state.seen.update(reply)
        state.seen["benchmark"] = {**earlier_figures, **(reply.get("benchmark") or {})}
        state.order = replace(state.order, first=state.order.first and not reply.get("opened"), is_clear=False)
        state.next, state.draining = decode_next(reply["next"], get_args(protocol.Next)), None
        if ahead:
            self._drainer.take_over(ahead)

    def _ask(self, stage: protocol.AskRollout) -> None:
        self._state.kinds = list(stage.kinds)
        if self._queueing.goes_on("change"):
            self._state.next = Again()

    def _wait(self, stage: protocol.Wait) -> None:
        state = self._state
        state.waiting_since = state.waiting_since or time.time()
        if state.seen["begun"] is None and not self._queueing.goes_on(None, busy=not state.order.drained):
            return
        self._notice.show(list(stage.waiting_for), stage.seconds)
        self._link.call_reconnecting(RECONNECT, "wait", seconds=min(stage.seconds, self._queueing.seconds_left))
        state.next = Again()

    def _run_tasks(self, stage: protocol.RunTasks) -> None:
        state, name = self._state, stage.variable
        state.order, state.next = replace(state.order, tasks_done=[*state.order.tasks_done, name]), Again()
        self._link.say(f"runs gpu_{name}")
        with self._ledger.window() as window:
            window.places[self._name].away = True
        raise Leave({"then": "operator", "tasks": self._link.declared[name], "run": state.order.run})

    def _await_reboot(self, stage: protocol.AwaitReboot) -> None:
        self._link.say(f"reboots, for {stage.reason}" if stage.reason else "is rebooting")
        self._link.await_reboot(str(stage.boot_id), self._plan["in_effect"]["reboot_timeout"])
        self._state.next, self._state.waiting_since = Again(), None

    def _look_for_run(self, stage: protocol.LookForRun) -> None:
        state = self._state
        if self._link.is_running(stage.controller):
            state.next = Stop(Status.DEFERRED, OTHER_RUN)
        else:
            state.order, state.next = replace(state.order, ended=[*state.order.ended, stage.controller]), Again()

    def _end(self) -> None:
        state, seen = self._state, self._state.seen
        undo = self._plan["in_effect"]["rollback_on_failure"] and not state.order.rollback
        if undo and seen["status"] == Status.FAILED and seen.get("disturbed") and seen.get("can_be_undone"):
            self._link.say("has failed, and is rolled back")
            state.failure, state.seen, state.waiting_since = seen, {}, None
            state.order = replace(state.order, verb=Verb.ROLLBACK, undoing=True, tasks_done=["tasks_before"])
            state.next = Again()
        else:
            self._close()

    def _begin_soak(self, kinds: list[str]) -> None:
        state, stays_out = self._state, closing.stays_out(self._plan, self._state.seen)
        timeline.note_end(state, time.time(), stays_out=bool(stays_out))
        with self._ledger.window() as window:
            is_owed = bool(window.places[self._name].soaks_for)
            window.begin_soak(self._name, kinds, stays_out)
        state.soak, state.next = SoakState(self._plan["verb"], kinds, is_owed), Soaking()

    def _soak(self) -> None:
        if (soak := self._state.soak) and soak.stage:
            Soaker(self._link, self._ledger, self._state, soak).step()
        else:
            self._close()

    def _close(self, *, may_be_out: bool = False) -> None:
        state, plan, soak, window = self._state, self._plan, self._state.soak, self._ledger.require_window()
        seen = closing.after_rollback(state.failure, state.seen) if state.failure else state.seen
        proved, stays_out = closing.proved(plan, seen), closing.stays_out(plan, seen, may_be_out=may_be_out)
        status, halts = seen["status"], closing.halts_rollout(plan, seen)
        bars = closing.bars_others(self._name, plan, seen, window.places[self._name])
        if soak:
            proved, bars, halts = soak.kinds * soak.has_passed, soak.bars, status in (Status.FAILED, Status.UNREACHABLE)
        elif kinds := window.kinds_to_soak(self._name, proved):
            if closing.can_soak(plan, seen):
                self._begin_soak(kinds)
                return
            proved = []
        timeline.note_end(state, time.time(), stays_out=bool(stays_out))
        outcome = closing.outcome_of_turn(plan, seen, state.warnings)
        self._ledger.write({**outcome, "timeline": state.timeline}, "outcome", self._name)
        if status != Status.NOT_STARTED and not needs_no_place(plan):
            self._link.say(f"ends as {status}" + (". No other host will be started" * halts))
        with self._ledger.window() as window:
            window.end(self._name, proved=proved, halts=halts, stays_out=stays_out, bars=bars)
        if status == Status.NOT_STARTED and window.halted_by:
            self._queueing.note(window.halted_by)
        elif status == Status.DEFERRED:
            self._queueing.drop_note(window)
        state.next = None
