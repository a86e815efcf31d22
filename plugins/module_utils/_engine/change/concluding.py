"""The end of a setup, a maintenance or a rollback: its proof, or what is left to do when it cannot go on."""

from __future__ import annotations

from collections.abc import Sequence

from ..._health.model.finding import Finding, explained
from ..._host import store
from ..._host.hardware import remember_gpus
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan, combined
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._resources.reboot.plan import reasons_of, refuse_second_reboot
from ..._variables import value_of
from .. import proof, soaking
from ..execution import Execution
from ..lifecycle.claims import settle_holds
from ..lifecycle.gate import Act
from ..lifecycle.hold_file import owes_resume
from ..lifecycle.holding import holds_to_end, release_steps, tell_monitor
from ..model.claims import WORK
from ..model.history import what_stays
from ..model.record import TakenStep
from ..protocol import TurnReply
from ..request import AFTER, BEFORE, Request
from ..verifying import require_met
from .planning import plan_resources
from .previous_driver import is_unusable, put_driver_back
from .previous_kernel import keep_proved_kernel, offer_way_back
from .safeguards import is_gated

_UNHEALTHY = "The host is not healthy after the change."


class Concluding(Execution):
    def _prove(self, request: Request) -> TurnReply:
        session, journal, machine = self._session, self._journal, self._session.machine
        is_measured = is_gated(request, Plan(), journal.change)
        if is_measured and (reply := self._pass_gate(Act(wants_drain=True))):
            return reply
        session.gpus.close()  # Success is what a fresh reader sees, and not the handle that wrote.
        host = self._host = session.observe()
        remember_gpus(machine, session.gpus, host)
        parts = plan_resources(session, host, request)
        left = combined(parts.values())
        session.warnings += left.warnings
        session.warnings += what_stays(request.undo, removes_driver=request.driver.absent) if request.undo else ()
        refuse_second_reboot(left.reboots, journal.change.rebooted_for(host))
        change = journal.change = journal.change.reboots_worked(host)
        require_met(host, parts)
        staged = any(reboot.staged for reboot in left.reboots)
        excused = not host.answers and (staged or request.driver.absent)
        is_due = change.has_begun or owes_resume(machine) or holds_to_end(machine, request.verb, request.word)
        is_judged = not excused and (is_due or request.verb is Verb.MAINTAIN)
        if is_judged and (failed := proof.failed_checks(session, host, request.health_ignore, change)):
            return self._end_sick(host, request, failed)
        if host.answers and is_measured:
            proof.measure_after(session, request, change)
        if is_judged and not self._order.undoing:
            self._end_holds(host, request)
            keep_proved_kernel(session)
        journal.change = journal.change.proved()
        if shortfalls := dict.fromkeys((*journal.run_notes.shortfalls, *left.shortfalls)):
            return self._conclude(Status.REFUSED, " ".join(shortfalls), is_fit=host.answers)
        if not staged:
            return self._conclude(Status.CHANGED, "", is_fit=host.answers)
        rest = ", ".join(dict.fromkeys(step.resource for step in left.steps))
        why = f"A reboot is needed for {reasons_of(left.reboots)}." + (
            f" After it, run again to finish these: {rest}." * bool(rest)
        )
        return self._conclude(Status.REBOOT_REQUIRED, why, is_fit=host.answers)

    def _end_holds(self, host: Host, request: Request) -> None:
        if ended := holds_to_end(self._session.machine, request.verb, request.word):
            tell_monitor(self._session, request.declared)
            settle_holds(self._session.machine, request.verb, request.word, host, ())
            self._session.steps += release_steps(ended)

    def _end_sick(self, host: Host, request: Request, failed: Sequence[Finding]) -> TurnReply:
        """A driver that is put back may be the cure, and the host is then not left as sick."""
        journal, why = self._journal, f"{_UNHEALTHY} {explained(failed)}"
        if is_unusable(host) and journal.change.has_way_back and not self._order.rollback:
            raise GpufleetError(why)
        journal.change = journal.change.fail()
        journal.save()
        left = settle_holds(self._session.machine, request.verb, request.word, host, failed)
        if left & WORK or self._order.undoing:
            return self._conclude(Status.FAILED, why, is_fit=False)
        journal.change = journal.change.proved()
        return self._end(Status.FAILED, f"It is rolled back, but is not healthy. {explained(failed)}", is_fit=False)

    def _stop(self, status: Status, why: str) -> TurnReply:
        journal, order = self._journal, self._order
        if not journal.is_ours:
            return self._end_untouched(status, why)
        taken = [*journal.change.latest_steps, *map(TakenStep.of, self._session.steps)]
        disturbing = [step for step in taken if step.disturbs]
        # A hold asks that the host be left as it is, which will not do for one that takes work all the same.
        is_left_alone = status is Status.HELD and order.drained
        if disturbing and not (is_left_alone or order.rollback) and journal.change.has_way_back:
            why = f"{why} {self._put_previous_driver_back()}".strip()
        journal.take_steps()
        owes_tasks = bool({BEFORE, AFTER} & set(journal.change.owed)) and journal.change.is_unfinished
        if status not in (Status.FAILED, Status.HELD) and disturbing:
            try:
                self._require_fit(status, disturbing)
                if not owes_tasks:
                    why = f"{why} The host is healthy, and a later run does the rest."
                    journal.change = journal.change.interrupted()
            except GpufleetError as error:
                status, why = Status.FAILED, f"{why} {error}".strip()
        is_drained = owes_resume(self._session.machine) and not order.resumed
        may_drain_on = value_of(self._declared, "drain_keep") and not order.is_late
        keeps_draining = status is Status.DEFERRED and is_drained and may_drain_on
        why += " It goes on draining." * keeps_draining
        if status is Status.FAILED or journal.change.is_unfinished:
            return self._conclude(status, why, is_fit=False)
        is_fit = not (keeps_draining or (is_drained and not self._is_as_before(disturbing)))
        journal.change = journal.change if is_fit else journal.change.left_waiting()
        return self._conclude(status, why, is_fit=is_fit)

    def _is_as_before(self, disturbing: Sequence[TakenStep]) -> bool:
        """Whether a node may go back although the turn is not through. An earlier run may have left it unfit."""
        if disturbing or not self._order.found_out:
            return True
        host = self._host = self._session.observe()
        ignored = value_of(self._declared, "health_ignore") or ()
        return host.answers and not proof.failed_checks(self._session, host, ignored, self._journal.change)

    def _put_previous_driver_back(self) -> str:
        self._session.gpus.close()
        if not is_unusable(host := self._session.observe()):
            return ""
        self._journal.save()
        said, self._journal.change = put_driver_back(self._session, host, self._declared, self._journal.change)
        self._host = self._session.observe()
        return said

    def _require_fit(self, status: Status, disturbing: Sequence[TakenStep]) -> None:
        """A job may come between two steps. The host is then only deferred, if it can work as it is."""
        request, change = self._request(), self._journal.change
        host = self._host = self._session.observe()
        has_old_driver = host.driver.library == change.before["driver"]["version"]
        in_effect = any(not (step.is_staging or (step.resource == "driver" and has_old_driver)) for step in disturbing)
        unjudged = is_gated(request, Plan(), change) and in_effect
        if status is not Status.DEFERRED or change.lacks_layout(host) or unjudged or not host.answers:
            raise GpufleetError("The change is half made.")
        if failed := proof.failed_checks(self._session, host, request.health_ignore, change):
            settle_holds(self._session.machine, request.verb, request.word, host, failed)
            raise GpufleetError(f"{_UNHEALTHY} {explained(failed)}")

    def _conclude(self, status: Status, why: str, *, is_fit: bool) -> TurnReply:
        if status is Status.FAILED and not self._order.rollback:
            said, self._journal.change = offer_way_back(self._session, self._journal.change)
            why = f"{why} {said}".strip()
        if status is Status.FAILED or self._order.undoing:
            self._journal.change = self._journal.change.fail()
        return self._end(status, why, is_fit=is_fit)

    def _finish(self) -> None:
        """A record that waits for a reboot or a job stays open, so that a later run proves the host."""
        journal, change, machine = self._journal, self._journal.change, self._session.machine
        status = Status.FAILED if self._order.undoing else Status(self._ending.status)
        # A maintenance leaves nothing to prove later, since the host itself shows the reboot that it is owed.
        is_maintained = (
            change.was_left_healthy and not change.tags and status in (Status.REFUSED, Status.REBOOT_REQUIRED)
        )
        is_through = status is Status.CHANGED or is_maintained
        if self._order.round and is_through:
            store.save(machine, store.MAINTENANCE, self._order.round)
        is_waiting = status is Status.REBOOT_REQUIRED or change.is_waiting
        has_done_nothing = not (is_waiting or change.failed or change.has_begun)
        if self._order.soaks and journal.run_notes.kinds and not change.has_begun:
            soaking.forget(machine, self._order.verb)
        if is_through or has_done_nothing or (status is Status.FAILED and change.was_left_healthy):
            journal.close()
        elif status not in (Status.FAILED, Status.REBOOT_REQUIRED):
            journal.abandon_rollback()
