"""One host's turn, as the controller sees it. The engine on the host says what comes next, and this makes it happen."""

from __future__ import annotations

import contextlib
import functools
import time
import uuid
from dataclasses import asdict, dataclass, field
from typing import Any

from ...module_utils._host.model.errors import GpufleetError
from ...module_utils._host.model.verb import Verb
from .._draining import Draining, WaitNotice
from .._link import RECONNECT, Elsewhere, Link, Lost, Reply
from .._report.outcomes import NOTICE, counted_steps, notices
from .._runtime import own_copy
from .ledger import Ledger
from .window import Right, Window


@dataclass
class State:
    """It is kept in the ledger between tasks."""

    order: dict[str, Any]
    kinds: list[str]
    next: str | None = "start"
    # The latest of each key that the engine has returned.
    seen: Reply = field(default_factory=dict)
    draining: dict[str, Any] | None = None
    stepped_back: bool = False
    waiting_since: float | None = None
    warnings: list[str] = field(default_factory=list)
    # How long to wait for a turn before looking for lost hosts. It doubles, since each look nests an include.
    lookout: float = 10
    # What was seen when the change failed, once its rollback has begun.
    failure: Reply | None = None


class _Leave(Exception):
    """Ansible is to go on with this result, and then with the turn."""


class Turn:
    def __init__(self, link: Link, ledger: Ledger) -> None:
        self._link, self._ledger, self._name = link, ledger, link.name
        paused = ledger.read("turn", link.name) or {}
        self._plan = plan = paused.get("plan") or ledger.read("outcome", link.name)
        order = {"run": uuid.uuid4().hex, "tags": plan["tags"], "verb": plan["verb"], "first": True}
        if plan.get("approved"):
            order["approved"] = plan["steps"]
        if Verb(plan["verb"]).is_upkeep:
            round_ = (window := ledger.peek()) and window.round
            order.update(round=round_ and {**round_, "asked": plan["asked"]})
        self._state = State(**paused.get("state") or {"order": order, "kinds": plan.get("turn", {}).get("kinds", [])})
        self._notice = WaitNotice(link)
        self._noted: list[str] = []

    def run(self) -> Reply:
        """Says that the turn has `ended`, or which of the playbooks' task files is to follow `then`."""
        state = self._state
        while state.next:
            try:
                getattr(self, f"_{state.next}")()
            except (Elsewhere, _Leave) as pause:
                reply = pause.args[0] if isinstance(pause, _Leave) else {"then": "scheduler", "delegate": str(pause)}
                self._pause()
                return {"ended": False, **reply}
            except GpufleetError as error:
                self.abandon(str(error), error.status)
        return {"ended": True}

    def fail_tasks(self, why: str) -> None:
        state = self._state
        state.seen.update(status="failed", msg=f"gpu_{state.seen['tasks']} failed: {why}")
        state.next = "stop"

    def abandon(self, why: str, status: str = "failed") -> None:
        """End the turn with no further word to the host. Its record lets the next run go on."""
        self._state.seen.update(status=status, msg=why)
        self._close()

    def _pause(self) -> None:
        self._ledger.write({"plan": self._plan, "state": asdict(self._state)}, "turn", self._name)
        # This outcome stands if no task of ours follows.
        lost = {"status": "unreachable", "msg": "Ansible lost the host in the middle of its turn."}
        self._ledger.write({**lost, "steps": self._state.seen.get("steps")}, "outcome", self._name)

    def _start(self) -> None:
        if label := self._plan.get("hold"):
            self._state.seen, self._state.next = {"label": label}, "keep_out"
        # A busy host takes no turn until it is known what it has to wait for.
        elif self._take(None if self._plan["turn"]["busy"] else "change", busy=self._plan["turn"]["busy"]):
            self._state.next = "again"

    def _again(self, then: str = "", why: str = "") -> None:
        state, in_effect = self._state, self._plan["in_effect"]
        waited = time.time() - state.waiting_since if state.waiting_since else 0
        own = own_copy(contents=self._plan["turn"]["stale"] and not then)
        patience = (
            in_effect["reboot_timeout"] if in_effect["allow_reboot"] else min(RECONNECT, in_effect["reboot_timeout"])
        )
        reply = self._link.insist(patience, "change", own, order={**state.order, "waited": waited}, then=then, why=why)
        if reply.get("failed"):
            raise GpufleetError(" ".join(filter(None, (why, reply["msg"]))))
        benchmark = {**state.seen.get("benchmark", {}), **reply.get("benchmark", {})}
        state.seen = {**state.seen, "waiting_for": [], "msg": "", **reply, "benchmark": benchmark}
        state.order["first"] &= not reply.get("opened")
        state.next = reply["next"]

    def _ask(self) -> None:
        self._state.kinds = self._state.seen["kinds"]
        if self._take("change"):
            self._state.next = "again"

    def _wait(self) -> None:
        state = self._state
        state.waiting_since = state.waiting_since or time.time()
        if state.seen["begun"] is None and not self._take(None, busy=not state.order.get("drained")):
            return
        self._notice.show(state.seen["waiting_for"], state.seen["seconds"])
        self._link.insist(RECONNECT, "wait", seconds=state.seen["seconds"])
        state.next = "again"

    def _tasks(self) -> None:
        state, name = self._state, self._state.seen["tasks"]
        state.order["tasks_done"], state.next = [*state.order.get("tasks_done", ()), name], "again"
        self._link.say(f"runs gpu_{name}")
        with self._ledger.window() as window:
            window.places[self._name].away = True
        raise _Leave({"then": "operator", "tasks": self._link.declared[name]})

    def _reboot(self) -> None:
        seen = self._state.seen
        self._link.say(f"reboots, for {seen['msg']}" if seen["msg"] else "is rebooting")
        self._link.await_reboot(seen["boot_id"], self._plan["in_effect"]["reboot_timeout"])
        self._state.next, self._state.waiting_since = "again", None

    def _drain(self) -> None:
        state, draining = self._state, self._draining("drained")
        unbegun = state.seen["begun"] is None and not state.order.get("undoing")
        if draining.jobs:
            waited = time.time() - (state.waiting_since or time.time())
            self._notice.show(draining.jobs, self._plan["in_effect"]["busy_timeout"] - waited)
            # Another host may be ready sooner, and be the canary.
            if unbegun and state.order.get("permit") is not None and not self._take(None):
                return
        inspecting = draining.stage == "inspect"
        self._step(draining)
        if draining.result.get("failed"):
            state.next = "stop"
        elif inspecting and unbegun and not state.stepped_back and state.next == "drain":
            self._queue_for_drain(busy=bool(state.seen["waiting_for"] or draining.result["progress"]["jobs"]))
        elif draining.stage is None:
            state.order["drained"], state.draining, state.next = True, None, "again"
        elif draining.stage == "wait":
            state.waiting_since = state.waiting_since or time.time()

    def _keep_out(self) -> None:
        """All of the turn of a host that is held, or is to be."""
        state, plan, draining = self._state, self._plan, self._holding(None)
        if draining.stage:
            self._step(draining)
        elif draining.result.get("failed"):
            status = draining.result["status"]
            self.abandon(f"{plan['msg']} {draining.result['msg']}".strip(), status)
        else:
            reply = self._link.insist(RECONNECT, "hold")
            if reply.get("failed"):
                raise GpufleetError(reply["msg"])
            steps = [*draining.result["steps"], *reply["steps"]]
            state.seen.update(
                status="held", msg=plan["msg"] or reply["msg"], steps=steps, findings=plan.get("findings")
            )
            self._close()

    def _hold(self) -> None:
        state, draining = self._state, self._holding(self._state.order["run"])
        self._step(draining)
        if draining.result.get("failed"):
            state.next = "stop"
        elif draining.stage is None:
            state.order["held"], state.draining, state.next = True, None, "again"

    def _holding(self, run: str | None) -> Draining:
        return Draining(**self._state.draining or {"state": "drained", "run": run, "hold": self._state.seen["label"]})

    def _queue_for_drain(self, *, busy: bool) -> None:
        """Idle hosts go first. What the scheduler said may be stale after the wait, so the drain then starts anew."""
        state = self._state
        if busy or state.order.get("permit") is None:
            state.draining = None
            self._take("drain" if busy else "change", busy=busy)
        state.stepped_back = True

    def _resume(self) -> None:
        draining = self._draining("resumed")
        self._step(draining)
        if draining.result.get("failed"):
            self._state.seen["status"], self._state.next = "failed", "stop"
        elif draining.stage is None:
            self._state.draining, self._state.next = None, "finish"

    def _finish(self) -> None:
        self._again("finish")

    def _stop(self) -> None:
        state = self._state
        result = state.draining["result"] if state.draining else state.seen
        failed = state.seen.get("status") == "failed" and state.seen.get("next") == "resume"
        state.order["resumed"] = result.get("drained_by", "us") is None
        self._again("failed" if failed else result["status"], result["msg"])
        state.draining = None

    def _end(self) -> None:
        state, seen = self._state, self._state.seen
        undo = self._plan["in_effect"]["rollback_on_failure"] and Verb(state.order["verb"]) is not Verb.ROLLBACK
        if undo and seen["status"] == "failed" and seen.get("disturbed"):
            self._link.say("has failed, and is rolled back")
            state.failure, state.seen, state.waiting_since = seen, {}, None
            state.order.update(verb=Verb.ROLLBACK, undoing=True, tasks_done=["tasks_before"])
            state.next = "again"
        else:
            self._close()

    def _draining(self, goal: str) -> Draining:
        fresh = {
            "state": goal,
            "run": self._state.order["run"],
            "frees_gpus": self._state.seen.get("frees_gpus", False),
        }
        return Draining(**self._state.draining or fresh)

    def _step(self, draining: Draining) -> None:
        draining.step(self._link)
        self._state.warnings += draining.warnings
        self._state.draining = {**asdict(draining), "warnings": []}

    def _take(self, right: Right | None, *, busy: bool = False) -> bool:
        """Says whether the rollout goes on. With no right, the host only gives way to the others."""
        state = self._state
        if state.order.get("undoing"):
            return True
        if busy and state.order.get("permit") is not None:
            self._link.say("is busy, and lets idle hosts go first")
        state.order["permit"] = None
        with self._ledger.window() as window:
            window.ask(self._name, right, state.kinds, busy=busy)
        if right:
            window = self._ledger.await_grant(self._name, functools.partial(self._meanwhile, time.time()))
        if window.is_shut(self._name):
            why = f"The rollout stopped after {', '.join(window.halted_by)} failed."
            if not window.halted_by:
                out = ", ".join(window.left_out)
                why = f"{self._plan['msg']} gpu_batch_size allows no more hosts out of service than {out}.".strip()
            state.seen.update(status="not_started", msg=why)
            state.draining, state.next = None, "stop" if state.seen.get("opened") else "end"
            return False
        if right:
            state.order["permit"] = state.kinds if right == "change" else None
            self._announce(window, right)
        return True

    def _meanwhile(self, since: float, window: Window) -> None:
        self._note(window.risky_canaries())
        if time.time() - since > self._state.lookout and window.is_lookout(self._name):
            self._state.lookout *= 2
            raise _Leave({"then": "change"})

    def _announce(self, window: Window, right: Right) -> None:
        new = sorted(window.unproven(window.places[self._name])) if right == "change" else []
        canary = f", as the canary for {_kinds_in_words(new)}" * bool(new and window.total > 1)
        self._link.say(
            f"starts{canary}: {counted_steps(self._plan['steps'])}" if right == "change" else "starts to drain"
        )

    def _note(self, hosts: list[str]) -> None:
        """A later run learns of a failed host from this note, if that host cannot be reached by then."""
        disturbing = self._plan.get("turn", {}).get("disturbing", ())
        steps = [step for step in self._plan["steps"] if step["resource"] in disturbing]
        if hosts and hosts != self._noted and steps:
            self._noted = hosts
            with contextlib.suppress(Lost, Elsewhere):
                self._link.call("note_halt", hosts=hosts, steps=steps)

    def _close(self) -> None:
        state, plan = self._state, self._plan
        seen = _after_rollback(state.failure, state.seen) if state.failure else state.seen
        status, steps = seen["status"], seen.get("steps", [])
        met, repairs = status in ("changed", "reboot_required"), Verb(plan["verb"]) is Verb.REPAIR
        findings = seen.get("findings") or (repairs and plan.get("findings")) or ()
        warnings = [*seen.get("warnings", ()), *state.warnings]
        if seen.get("drained"):
            warnings.append("The host stays drained, until a later run finds it healthy.")
        outcome = {
            **{
                key: seen.get(key, plan.get(key))
                for key in ("status", "msg", "host", "benchmark", "rolled_back", "case")
            },
            "steps": steps,
            "changed": bool(steps),
            "differences": plan["differences"] if met else [],
            "findings": [
                *(finding for finding in findings if finding["check"] != NOTICE),
                *notices([*plan["lasting" if met else "warnings"], *warnings]),
            ],
        }
        self._ledger.write(outcome, "outcome", self._name)
        halts = status in ("failed", "unreachable") or bool(seen.get("unfinished", plan["rollout"] == "first"))
        halts = halts and status != "not_started" and not (repairs or plan.get("hold"))
        if repairs:
            # One that was held before is not this run's doing, and one that was lost may be out of service.
            stays_out = not plan.get("turn", {}).get("out", True) and bool(seen.get("held") or seen.get("drained"))
        else:
            stays_out = status == "deferred" and bool(seen.get("drained"))
        if status != "not_started" and not plan.get("hold"):
            self._link.say(f"ends as {status}" + (". No other host will be started" * halts))
        with self._ledger.window() as window:
            window.end(self._name, proved=(seen.get("begun") or []) if met else [], halts=halts, stays_out=stays_out)
        if status == "not_started" and window.halted_by:
            self._note(window.halted_by)
        state.next = None


def _kinds_in_words(kinds: list[str]) -> str:
    parts = [kind.partition(" on ") for kind in kinds]
    by_model = {model: [each[0] for each in parts if each[2] == model] for _resource, _on, model in parts}
    return ", ".join(f"{' and '.join(resources)} on {model}" for model, resources in by_model.items())


def _after_rollback(failure: Reply, rollback: Reply) -> Reply:
    undone = rollback["status"] in ("changed", "ok")
    said = "It was rolled back." if undone else f"The rollback is not complete. {rollback['msg']}"
    return {
        **failure,
        **{key: rollback[key] for key in ("host", "drained") if key in rollback},
        **{key: [*failure[key], *rollback.get(key, ())] for key in ("steps", "warnings")},
        "msg": f"{failure['msg']} {said}",
        "rolled_back": undone,
    }
