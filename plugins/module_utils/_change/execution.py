"""What every turn does on the host, whatever it is for.

One execution does all that can be done now, under the host's lock, and says what must happen then, as a `Next`.
"""

from __future__ import annotations

import abc

from .._drain.system.daemons import refuse_undrained
from .._drain.system.hold import is_held
from .._drain.system.record import owes_resume
from .._host import store
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.session import Session
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._variables import Declared
from . import rebooting
from .journal import Journal
from .plan.approval import require_approved
from .plan.record import Ending, TurnNotes
from .protocol import AwaitReboot, Drain, End, Next, Order, Resume, TurnReply, Wait, encode_next
from .records import load_last_change
from .request import Progress, Request, knowingly_undrained
from .survey import request_for


class Execution(abc.ABC):
    def __init__(self, session: Session, declared: Declared, order: Order) -> None:
        self._session, self._declared, self._order = session, declared, order
        self._journal = Journal(session, declared, order.run)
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
            if self._claim().ending:  # The reply was lost on its way.
                return self._after_ending()
            if self._journal.is_going_down(session.machine.boot_id()):
                return self._reply(AwaitReboot(session.machine.boot_id()))
            if seconds_left > 0:
                return self._reply(Wait(["The GPU Operator's driver is not ready."], seconds_left))
            try:
                return self._go_on()
            except Exception as error:  # Whatever it was, the record must show that the change failed.
                known = isinstance(error, GpufleetError)
                return self._stop(getattr(error, "status", Status.FAILED), str(error) if known else f"{error!r}.")

    def stop(self, status: Status, why: str) -> TurnReply:
        """For what only the controller sees, such as a drain that does not take."""
        with self._session.writing():
            self._claim()
            return self._stop(status, why)

    def finish(self) -> TurnReply:
        """After the resume."""
        with self._session.writing():
            self._claim()
            return self._finish()

    @abc.abstractmethod
    def _go_on(self) -> TurnReply: ...

    @abc.abstractmethod
    def _stop(self, status: Status, why: str) -> TurnReply: ...

    @abc.abstractmethod
    def _finish(self) -> TurnReply: ...

    def _claim(self) -> TurnNotes:
        machine, order = self._session.machine, self._order
        self._journal = journal = Journal(self._session, self._declared, order.run)
        last = load_last_change(machine)
        latest = journal.open_change or last
        if last and last is latest and last.run == order.run:
            journal.change = last
        elif not order.first or (latest and order.run in latest.ousted):
            store.require_run(machine, order.run)
        return journal.turn if journal.turn.rollback == order.rollback else TurnNotes()

    def _require_approved(self, plan: Plan) -> None:
        if not self._order.undoing:
            require_approved(plan, self._order.approved)

    def _has_rebooted(self) -> bool:
        return self._journal.has_rebooted and self._journal.turn.rollback == self._order.rollback

    def _request(self) -> Request:
        """What is still asked for, at this point of the turn."""
        order = self._order
        declared: Declared = {name: value for name, value in self._declared.items() if name not in order.tasks_done}
        taken = self._journal.change.latest_steps if self._journal.is_ours else ()
        progress = Progress(any(step.resource == "updates" for step in taken), self._has_rebooted())
        if progress.has_rebooted:
            declared = {**knowingly_undrained(declared), "allow_reboot": False}
        if order.undoing:
            declared = {**knowingly_undrained(declared), "rollback_changes": 1}
        return request_for(self._session, declared, order.tags, order.verb, progress)

    def _reboot(self, host: Host, request: Request, staged: Plan) -> TurnReply | None:
        plan = request.resource(Reboot).plan(self._session, host, staged)
        if not plan.steps:
            return None
        refuse_second_reboot(staged.reboots, self._journal.change.rebooted_for(host))
        if not request.declared.get("drain_method"):
            plan += refuse_undrained(self._session.machine)
        if request.drain and not self._order.drained and not plan.refusals:
            return self._reply(Drain(plan.deferrals))
        # A host that is in service does not wait with a driver that no job can use.
        if waiting := self._wait(plan, request.busy_timeout if host.answers or self._order.drained else 0):
            return waiting
        earlier = self._journal.change
        self._journal.change = earlier.unsound()
        try:
            rebooting.order_reboot(self._session, self._journal, host, request, staged, plan)
        except GpufleetError:
            self._journal.change = self._journal.change.still_sound(earlier)
            raise
        return self._reply(AwaitReboot(host.boot_id, reasons_of(staged.reboots)))

    def _wait(self, plan: Plan, patience: float) -> TurnReply | None:
        """Raises if the plan is refused, or is deferred for longer than that."""
        if plan.deferrals and not plan.refusals and self._order.waited < patience:
            return self._reply(Wait(plan.deferrals, patience - self._order.waited))
        plan.raise_if_blocked()
        return None

    def _after_ending(self) -> TurnReply:
        return self._reply(Resume()) if self._ending.resume else self._finish()

    @property
    def _ending(self) -> Ending:
        if (ending := self._journal.turn.ending) is None:
            raise GpufleetError("The host's record does not say how its turn has ended.")
        return ending

    def _end_untouched(self, status: Status, why: str) -> TurnReply:
        """For a turn that has not opened the host's record."""
        reply = self._reply(End())
        reply.update({"status": status, "msg": why})
        return reply

    def _reply(self, step: Next) -> TurnReply:
        session, journal = self._session, self._journal
        if journal.is_ours and not isinstance(step, (End, AwaitReboot)):
            journal.save()
        steps = journal.change.latest_steps if journal.is_ours else ()
        reply: TurnReply = {
            "next": encode_next(step),
            "opened": journal.is_ours,
            "steps": [each.describe() for each in steps],
            "begun": journal.turn.kinds,
            "warnings": list(journal.turn.warnings),
            "disturbed": any(each.disturbs for each in steps),
            "unfinished": journal.change.is_unfinished,
            "held": is_held(session.machine),
            "drained": owes_resume(session.machine),
        }
        for key in ("findings", "benchmark", "case"):
            if key in session.results:
                reply[key] = session.results[key]
        if self._host:
            reply["host"] = summarize(self._host)
        if ending := journal.turn.ending:
            reply.update({"status": Status(ending.status), "msg": ending.msg})
        return reply
