"""The parts of a host's turn in which its node is drained, kept out or resumed."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from ...module_utils._drain.model.node import REASON
from ...module_utils._drain.model.onward import UNATTENDED, UP_TO_INSPECTION, Onward
from ...module_utils._engine import protocol
from ...module_utils._engine.protocol import Again, HostPlan
from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.status import Status
from .._draining import Draining, WaitNotice, sharing
from .._link import RECONNECT, Link, Reply
from .queueing import Queueing
from .turn_state import Finish, KeepOut, Stop, TurnState

_UNKNOWN_DRAIN = "The node has a drain that is not known to be ours, so it stays drained."


class Drainer:
    """Each method takes one stage at the scheduler, and says in the turn's state what comes next."""

    def __init__(self, link: Link, plan: HostPlan, state: TurnState, queueing: Queueing, notice: WaitNotice) -> None:
        self._link, self._plan, self._state, self._queueing, self._notice = link, plan, state, queueing, notice

    def onward(self) -> Onward:
        """What may share the engine's execution, if that asks for a drain or a resume."""
        if self._state.drained:
            return {"resumed": sharing(self._link, UNATTENDED, as_on_host=True)}
        will_drain = any(step["resource"] == "drain" for step in self._plan["steps"])
        return {"drained": sharing(self._link, UP_TO_INSPECTION, as_on_host=True)} if will_drain else {}

    def take_over(self, ahead: list[Reply]) -> None:
        """The replies of the stages that have shared the engine's execution."""
        state = self._state
        is_drain = isinstance(state.next, protocol.Drain)
        frees_gpus = isinstance(state.next, protocol.Drain) and state.next.frees_gpus
        state.draining = Draining("drained" if is_drain else "resumed", state.order.run, frees_gpus, ahead=ahead)

    def drain(self, stage: protocol.Drain) -> None:
        state = self._state
        if state.drained and not state.draining and (state.drained.frees_gpus or not stage.frees_gpus):
            self._confirm(state.drained)
            return
        draining = state.draining or Draining("drained", state.order.run, stage.frees_gpus)
        unbegun = state.seen["begun"] is None and not state.order.undoing
        if draining.jobs:
            waited = time.time() - (state.waiting_since or time.time())
            self._notice.show(draining.jobs, self._plan["in_effect"]["busy_timeout"] - waited)
            # Another host may be ready sooner, and be the canary.
            if unbegun and state.order.permit is not None and not self._queueing.goes_on(None):
                return
        inspecting, must_queue = draining.stage == "inspect", unbegun and not state.stepped_back
        if not self._step(draining, UP_TO_INSPECTION if must_queue else UNATTENDED):
            return
        if inspecting and must_queue:
            self._queue_for_drain(busy=bool(stage.waiting_for or draining.result["progress"]["jobs"]))
        elif draining.stage is None:
            state.drained, state.next = draining, Again()
            state.order = replace(state.order, drained=True, is_clear=True)
        elif draining.stage == "wait":
            state.waiting_since = state.waiting_since or time.time()

    def keep_out(self, stage: KeepOut) -> bool:
        """All of the turn of a host that is held, or is to be. Says whether that is over."""
        state, plan = self._state, self._plan
        draining = state.draining or Draining("drained", hold=stage.label)
        if draining.stage:
            if has_failed := not self._step(draining):
                why = f"{plan['msg']} {draining.result['msg']}".strip()
                state.seen.update({"status": draining.result["status"], "msg": why})
            return has_failed
        reply = self._link.call_reconnecting(RECONNECT, "hold", verb=plan["verb"])
        if reply.get("failed"):
            raise GpufleetError(reply["msg"])
        steps = [*state.seen.get("steps", ()), *draining.result["steps"], *reply["steps"]]
        is_again = "status" in state.seen
        state.seen = {"status": Status.HELD, "msg": plan["msg"] or reply["msg"], "steps": steps}
        state.seen.update({"findings": plan.get("findings", []), "claims": reply["claims"]})
        state.seen["sick"] = reply["sick"] or (plan.get("sick", False) and not plan.get("new_hold"))
        if draining.result["node"] and not (reply["drained"] or is_again):
            state.draining = None  # Another run has resumed the node, before the host knew of the hold.
            return False
        return True

    def stay_out(self, stage: protocol.StayOut) -> None:
        state = self._state
        draining = state.draining or Draining("drained", state.order.run, hold=stage.label)
        taken = draining.stage
        if not self._step(draining, UNATTENDED if stage.label else ()):
            if state.seen["status"] == Status.FAILED:  # The host is failing already.
                state.warnings.append(draining.result["msg"])
                state.next = Finish()
            else:
                state.next = Stop(Status.FAILED, f"{state.seen['msg']} {draining.result['msg']}".strip())
        elif stage.must_be_heard and taken != "heard" and not (stage.label and draining.stage):
            draining.stage = "heard"
        elif draining.stage is None:
            state.next = Finish()

    def take_out(self, stage: protocol.TakeOut) -> None:
        state = self._state
        draining = state.draining or Draining("drained", state.order.run, hold=stage.label)
        if self._step(draining) and draining.stage is None:
            state.order, state.next = replace(state.order, held=True), Again()

    def resume(self) -> None:
        state = self._state
        draining = state.draining or Draining("resumed", state.order.run)
        if not self._step(draining):
            state.next = Stop(Status.FAILED, draining.result["msg"])
        elif draining.stage is None:
            state.next = Finish()

    def find_drain(self) -> None:
        """A drain that the scheduler shows as ours is put on record again, and then ended as any other."""
        state = self._state
        draining = state.draining or Draining("drained", state.order.run, hold=REASON)
        taken = draining.stage
        if not self._step(draining, onward=()):
            state.next = Stop(Status.FAILED, draining.result["msg"])
        elif taken == "recall":
            draining.stage = "confirm"
        elif taken == "confirm" and draining.result["drained_by"] == "us":
            draining.stage = "inspect"
        elif taken == "confirm":
            state.warnings += [_UNKNOWN_DRAIN] * bool(draining.result["drained_by"])
            state.next = Finish()
        elif draining.stage is None:
            state.next = Again()

    def _confirm(self, drained: Draining) -> None:
        """What a drain has shown counts for one execution. If it no longer holds, the drain starts anew."""
        state, look = self._state, replace(drained, stage="confirm")
        look.step(self._link, onward=())
        if look.result.get("failed"):  # Until the scheduler answers, as after a boot, the node counts as busy.
            progress = {**drained.result["progress"], "deadline": 0}
            state.draining = replace(drained, stage="wait", result={**drained.result, "progress": progress})
        elif look.result["progress"]["is_clear"]:
            state.order, state.next = replace(state.order, is_clear=True), Again()
        elif not (look.result["drained_by"] or state.seen["unfinished"]):
            state.order = replace(state.order, resumed=True)
            state.next = Stop(Status.DEFERRED, f"Somebody put {look.result['node']} back in service.")
        else:
            state.drained = None

    def _queue_for_drain(self, *, busy: bool) -> None:
        """Idle hosts go first. What the scheduler said may be stale after the wait, so the drain then starts anew."""
        state = self._state
        if busy or state.order.permit is None:
            state.draining = None
            self._queueing.goes_on("drain" if busy else "change", busy=busy)
        state.stepped_back = True

    def _step(self, draining: Draining, onward: Sequence[str] = UNATTENDED) -> bool:
        """Takes one stage of a drain or a resume. If that fails, the turn is to stop."""
        state = self._state
        state.draining = draining
        draining.step(self._link, onward)
        state.warnings, draining.warnings = [*state.warnings, *draining.warnings], []
        if failed := draining.result.get("failed"):
            # Only a wait that is deferred has seen the node, and so can tell that somebody has resumed it.
            is_resumed = draining.result["status"] == Status.DEFERRED and not draining.result.get("drained_by")
            state.order = replace(state.order, resumed=is_resumed)
            state.next = Stop(draining.result["status"], draining.result["msg"])
        return not failed
