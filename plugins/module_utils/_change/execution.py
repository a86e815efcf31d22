"""What every turn does on the host, whatever it is for.

One execution does all that can be done now, under the host's lock, and says what must happen `next`: the controller is
to `wait`, `hold`, `drain`, `ask` the rollout, run the operator's `tasks`, wait for the `reboot`, `resume` or `end`.
"""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .._drain.system.daemons import refuse_undrained
from .._drain.system.hold import is_held
from .._drain.system.record import owes_resume
from .._host import store
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._variables import Declared
from . import rebooting
from .journal import Journal
from .plan.approval import require_approved
from .plan.record import Ending, TurnNotes
from .records import load_last_change
from .request import Progress, Request, knowingly_undrained
from .survey import request_for

Reply = dict[str, Any]


@dataclass(frozen=True)
class Order:
    """What only the controller knows."""

    run: str
    tags: list[str]
    verb: Verb = Verb.SETUP
    # The rollback follows a failure in this run, so the host stays failed and drained.
    undoing: bool = False
    # No execution of this run has answered yet, so it may take the host from another.
    first: bool = False
    # The kinds of change that the rollout allows the host now. None: it has no turn.
    permit: list[str] | None = None
    drained: bool = False
    waited: float = 0
    # Those of the operator's task files that have run, by their variables.
    tasks_done: Sequence[str] = ()
    # What tells this maintenance from another, for the host to keep once it is through.
    round: Mapping[str, Any] | None = None
    # The scheduler has been given the hold.
    held: bool = False
    # Somebody has ended our drain, so there is none to keep.
    resumed: bool = False
    # The steps that somebody has approved.
    approved: list[dict[str, str]] | None = None

    @property
    def rollback(self) -> bool:
        return self.verb is Verb.ROLLBACK


class Execution(abc.ABC):
    def __init__(self, session: Session, declared: Declared, order: Order) -> None:
        self._session, self._declared, self._order = session, declared, order
        self._journal = Journal(session, declared, order.run)
        self._host: Host | None = None

    def advance(self) -> Reply:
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
                return self._reply("reboot")
            if seconds_left > 0:
                return self._reply(
                    "wait", waiting_for=["The GPU Operator's driver is not ready."], seconds=seconds_left
                )
            try:
                return self._go_on()
            except Exception as error:  # Whatever it was, the record must show that the change failed.
                known = isinstance(error, GpufleetError)
                return self._stop(getattr(error, "status", "failed"), str(error) if known else f"{error!r}.")

    def stop(self, status: str, why: str) -> Reply:
        """For what only the controller sees, such as a drain that does not take."""
        with self._session.writing():
            self._claim()
            return self._stop(status, why)

    def finish(self) -> Reply:
        """After the resume."""
        with self._session.writing():
            self._claim()
            return self._finish()

    @abc.abstractmethod
    def _go_on(self) -> Reply: ...

    @abc.abstractmethod
    def _stop(self, status: str, why: str) -> Reply: ...

    @abc.abstractmethod
    def _finish(self) -> Reply: ...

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

    def _reboot(self, host: Host, request: Request, staged: Plan) -> Reply | None:
        plan = request.resource(Reboot).plan(self._session, host, staged)
        if not plan.steps:
            return None
        refuse_second_reboot(staged.reboots, self._journal.change.rebooted_for(host))
        if not request.declared.get("drain_method"):
            plan += refuse_undrained(self._session.machine)
        if request.drain and not self._order.drained and not plan.refusals:
            return self._reply("drain", waiting_for=plan.deferrals)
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
        return self._reply("reboot", msg=reasons_of(staged.reboots))

    def _wait(self, plan: Plan, patience: float) -> Reply | None:
        """Raises if the plan is refused, or is deferred for longer than that."""
        if plan.deferrals and not plan.refusals and self._order.waited < patience:
            return self._reply("wait", waiting_for=plan.deferrals, seconds=patience - self._order.waited)
        plan.raise_if_blocked()
        return None

    def _after_ending(self) -> Reply:
        return self._reply("resume") if self._ending.resume else self._finish()

    @property
    def _ending(self) -> Ending:
        if (ending := self._journal.turn.ending) is None:
            raise GpufleetError("The host's record does not say how its turn has ended.")
        return ending

    def _reply(self, next_step: str, **details: Any) -> Reply:
        session, journal = self._session, self._journal
        if journal.is_ours and next_step not in ("end", "reboot"):
            journal.save()
        steps, ending = journal.change.latest_steps if journal.is_ours else (), journal.turn.ending
        return {
            **{key: session.results[key] for key in ("findings", "benchmark", "case") if key in session.results},
            **({"host": summarize(self._host)} if self._host else {}),
            **({"status": ending.status, "msg": ending.msg} if ending else {}),
            "next": next_step,
            "opened": journal.is_ours,
            "boot_id": session.machine.boot_id(),
            "steps": [step.describe() for step in steps],
            "begun": journal.turn.kinds,
            "warnings": journal.turn.warnings,
            "disturbed": any(step.disturbs for step in steps),
            "unfinished": journal.change.is_unfinished,
            "held": is_held(session.machine),
            "drained": owes_resume(session.machine),
            **details,
        }
