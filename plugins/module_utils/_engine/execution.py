"""What every turn does on the host, whatever its verb.

One execution does all that can be done now, under the host's lock, and says what must happen then, as a `Next`.
"""

from __future__ import annotations

import abc
from dataclasses import replace

from .._drain.model.node import REASON
from .._drain.model.wanted import parse_drain
from .._drain.system.record import load_record
from .._host import store
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.base import TurnProgress
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._variables import Declared, prefixed
from . import protocol, rebooting
from .change.planning import request_for
from .journal import Journal
from .lifecycle.claims import note_claims, read_claims, word_of
from .lifecycle.gate import NOTHING, Act, Gate
from .lifecycle.hold_file import is_held, load_holds, owes_resume
from .model.approval import covers, covers_the_rest
from .model.claims import Kind, explain, kinds_among
from .model.gates import Obstacle, may_return
from .model.record import Ending, RunNotes
from .protocol import Next, Order, TurnReply
from .records import load_last_change
from .request import Request, knowingly_undrained
from .restoring import remakes_mig


class Execution(abc.ABC):
    """Each verb is a subclass. None of them decides who may act on the host or return it: they ask here."""

    def __init__(self, session: Session, declared: Declared, order: Order) -> None:
        self._session, self._declared, self._order = session, declared, order
        self._journal = Journal(session, declared, order.run)
        self._gate = Gate(session.machine, order.verb, declared, order.run, order.is_clear, ended=order.ended)
        self._host: Host | None = None

    def advance(self) -> TurnReply:
        session, seconds_left = self._session, 0.0
        if self._has_rebooted():
            request = self._request()
            # That takes minutes, so the controller does the waiting, and says what for.
            if rebooting.lacks_operators_driver(session, self._journal.change):
                seconds_left = rebooting.operators_patience(request) - self._order.waited
            else:
                rebooting.await_boot(session, request)
        with session.writing():
            if self._read_run_notes().ending:  # The reply was lost on its way.
                return self._after_ending()
            if self._journal.is_going_down(session.machine.boot_id()):
                return self._reply(protocol.AwaitReboot(session.machine.boot_id()))
            if seconds_left > 0:
                return self._reply(protocol.Wait(["The GPU Operator's driver is not ready."], seconds_left))
            if self._journal.run_notes.tasks in self._order.tasks_done and not self._order.undoing:
                self._journal.change = self._journal.change.end_tasks()
            try:
                return self._pass_gate(NOTHING) or self._go_on()
            except Exception as error:  # Whatever it was, the record must show that the change failed.
                if isinstance(error, GpufleetError):
                    return self._stop(error.status, str(error))
                return self._stop(Status.FAILED, f"{error!r}.")

    def stop(self, status: Status, why: str) -> TurnReply:
        """For what only the controller sees, such as a drain that does not take."""
        with self._session.writing():
            self._read_run_notes()
            return self._stop(status, why)

    def finish(self) -> TurnReply:
        """Once the scheduler has the node as the turn's ending asks."""
        with self._session.writing():
            self._read_run_notes()
            return self._leave()

    @abc.abstractmethod
    def _go_on(self) -> TurnReply: ...

    @abc.abstractmethod
    def _stop(self, status: Status, why: str) -> TurnReply: ...

    @abc.abstractmethod
    def _finish(self) -> None:
        """Close the record, or keep it for a later run."""

    def _read_run_notes(self) -> RunNotes:
        """Under the lock. Raises if another run has taken the host from this one."""
        machine, order = self._session.machine, self._order
        self._journal = journal = Journal(self._session, self._declared, order.run)
        last = load_last_change(machine)
        latest = journal.open_change or last
        if last and last is latest and last.run == order.run:
            journal.change = last
        elif not order.first or (latest and order.run in latest.superseded_runs):
            store.require_run(machine, order.run)
        if any(hold.since not in order.seen_holds for hold in load_holds(machine).only({Kind.HOLD})):
            self._declared = self._gate.declared = {**self._declared, "hold": None}
        return journal.run_notes if journal.run_notes.rollback == order.rollback else RunNotes()

    def _has_rebooted(self) -> bool:
        return self._journal.has_rebooted and self._journal.run_notes.rollback == self._order.rollback

    def _request(self) -> Request:
        """What is still asked for, at this point of the turn."""
        order, run_notes = self._order, self._journal.run_notes
        declared: Declared = {name: value for name, value in self._declared.items() if name not in order.tasks_done}
        progress = TurnProgress(run_notes.applied if run_notes.rollback == order.rollback else (), self._has_rebooted())
        if progress.has_rebooted:
            declared = {**knowingly_undrained(declared), "allow_reboot": False}
        if order.undoing:
            declared = {**knowingly_undrained(declared), "rollback_changes": 1}
        self._gate.declared = declared
        return request_for(self._session, declared, order.tags, order.verb, progress)

    def _is_approved(self, plan: Plan) -> bool:
        has_disturbed = self._journal.is_ours and any(step.disturbs for step in self._journal.change.latest_steps)
        return self._order.undoing or (covers_the_rest if has_disturbed else covers)(self._order.approved, plan.steps)

    def _require_approved(self, plan: Plan) -> None:
        """Before the record is opened. The gate asks again before each act."""
        self._gate.require_open(Act(is_approved=self._is_approved(plan)))

    def _pass_gate(self, act: Act, patience: float = 0, *, frees_gpus: bool = False) -> TurnReply | None:
        """None if the act may follow at once. Otherwise it says what must come first, or raises."""
        Plan(refusals=act.plan.refusals).raise_if_blocked()
        act = replace(act, is_approved=self._is_approved(act.plan))
        obstacle = self._gate.obstacle(act)
        # The scheduler is asked again once the GPUs are idle, and not after every wait.
        may_wait = obstacle is Obstacle.BUSY or (obstacle is Obstacle.NOT_SEEN_DRAINED and self._order.drained)
        if may_wait and (waiting := self._wait(act.plan, patience)):
            return waiting
        if obstacle is Obstacle.NOT_SEEN_DRAINED:
            return self._reply(protocol.Drain(act.plan.deferrals, frees_gpus))
        if obstacle is Obstacle.NO_CONTROLLER:
            return self._reply(protocol.Again())
        if obstacle is Obstacle.OTHER_RUN:
            return self._reply(protocol.LookForRun(str(self._gate.other_controller())))
        if obstacle:
            raise self._gate.error(obstacle, act)
        return None

    def _before_restoring(self, host: Host, request: Request) -> TurnReply | None:
        """Somebody may have resumed the node while it rebooted, so putting its MIG layout back passes the gate too."""
        is_needed = remakes_mig(self._session, self._journal, host, request)
        return self._pass_gate(Act(interrupts=True), request.busy_timeout) if is_needed else None

    def _patience(self, host: Host, request: Request) -> float:
        """A host that is in service does not wait for a job with a driver that the turn has made unusable."""
        has_disturbed = self._journal.is_ours and any(step.disturbs for step in self._journal.change.latest_steps)
        return 0 if has_disturbed and not (host.answers or self._order.drained) else request.busy_timeout

    def _reboot(self, host: Host, request: Request, staged: Plan) -> TurnReply | None:
        plan = request.resource(Reboot).plan(self._session, host, staged)
        if not plan.steps:
            return None
        refuse_second_reboot(staged.reboots, self._journal.change.rebooted_for(host))
        if reply := self._pass_gate(Act(plan), self._patience(host, request)):
            return reply
        earlier = self._journal.change
        self._journal.change = earlier.without_proof()
        try:
            rebooting.order_reboot(self._session, self._journal, host, request, staged, plan)
        except GpufleetError:
            self._journal.change = self._journal.change.with_proof_of(earlier)
            raise
        return self._reply(protocol.AwaitReboot(host.boot_id, reasons_of(staged.reboots)))

    def _wait(self, plan: Plan, patience: float) -> TurnReply | None:
        """Raises if the plan is refused, or is deferred for longer than that."""
        if plan.deferrals and not plan.refusals and self._order.waited < patience:
            return self._reply(protocol.Wait(plan.deferrals, patience - self._order.waited))
        plan.raise_if_blocked()
        return None

    def _end(self, status: Status, why: str, *, is_fit: bool) -> TurnReply:
        """The one way out of a turn that has the host. It asks the gate for the return."""
        machine, journal = self._session.machine, self._journal
        others, is_drained = read_claims(machine, but_of=self._order.run), load_record(machine) is not None
        own = journal.change.ended(status, why, resume=False).claim_on_node(is_drained=is_drained)
        claims = (*others, *filter(None, [own]))
        may_be_drained = is_drained or (self._order.found_out and self._has_drain_method())
        resume = may_return(kinds_among(claims), is_fit=is_fit) and may_be_drained
        journal.change = journal.change.ended(status, why, resume=resume)
        if status is not Status.HELD:  # A failure speaks for its own change.
            self._session.warnings += filter(None, [explain(others if status is Status.FAILED else claims)])
        journal.save()
        return self._after_ending()

    def _after_ending(self) -> TurnReply:
        machine, change, holds = self._session.machine, self._journal.change, load_holds(self._session.machine)
        if self._ending.resume:
            return self._reply(protocol.Resume() if load_record(machine) else protocol.FindDrain())
        # Somebody may have resumed the node meanwhile, and a sickness that was only just found has no drain yet.
        label = holds.label if holds else REASON if change.is_half_made and owes_resume(machine) else None
        must_be_heard = self._has_rebooted() and self._ending.status != Status.FAILED
        if (label or (must_be_heard and load_record(machine))) and self._has_drain_method():
            return self._reply(protocol.StayOut(label, must_be_heard))
        return self._leave()

    def _has_drain_method(self) -> bool:
        return parse_drain(prefixed(self._declared, "drain_")) is not None

    def _leave(self) -> TurnReply:
        if self._journal.change.controller_at_work is not None:
            self._journal.change = self._journal.change.left_by_controller()
            self._journal.save()
        self._finish()
        return self._reply(protocol.End())

    @property
    def _ending(self) -> Ending:
        if (ending := self._journal.run_notes.ending) is None:
            raise GpufleetError("The host's record does not say how its turn has ended.")
        return ending

    def _end_untouched(self, status: Status, why: str) -> TurnReply:
        """For a turn that has not opened the host's record."""
        reply = self._reply(protocol.End())
        reply.update({"status": status, "msg": why})
        return reply

    def _reply(self, step: Next) -> TurnReply:
        session, journal = self._session, self._journal
        if journal.is_ours and not isinstance(step, (protocol.End, protocol.AwaitReboot)):
            journal.save()
        steps = journal.change.latest_steps if journal.is_ours else session.steps
        reply: TurnReply = {
            "next": protocol.encode_next(step),
            "opened": journal.is_ours,
            "steps": [each.describe() for each in steps],
            "begun": journal.run_notes.kinds,
            "warnings": list(journal.run_notes.warnings),
            "disturbed": journal.is_ours and any(each.disturbs for each in steps),
            "can_be_undone": self._order.verb is not Verb.MAINTAIN or journal.change.has_changed_kernel,
            "unfinished": journal.change.is_unfinished,
            "held": is_held(session.machine),
            "drained": owes_resume(session.machine),
        }
        note_claims(reply, read_claims(session.machine), word_of(self._declared))
        for key in ("findings", "benchmark", "case"):
            if key in session.results:
                reply[key] = session.results[key]
        if self._host:
            reply["host"] = summarize(self._host)
        if ending := journal.run_notes.ending:
            reply.update({"status": Status(ending.status), "msg": ending.msg})
        return reply
