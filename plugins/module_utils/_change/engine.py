"""Executes a host's plan, for a setup, a maintenance and a rollback alike."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._drain.system.hold import is_held, load_hold, release
from .._drain.system.record import load_record, owes_resume
from .._host import store
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan, combined
from .._host.model.status import Status
from .._host.model.verb import Verb
from .._resources.base import Resource
from .._resources.driver.model.actions import Reload
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._variables import value_of
from . import proof, rebooting
from .execution import Execution
from .holding import RELEASE
from .keeping import restore_kept
from .plan.history import what_stays
from .plan.kinds import kinds_of
from .plan.record import TakenStep
from .platform import plan_cloud_init
from .protocol import AskRollout, Drain, End, RunTasks, TurnReply
from .request import Request
from .retreat import is_unusable, put_driver_back
from .safeguards import AFTER, BEFORE, is_gated, tasks_step
from .survey import Parts, plan_host, plan_resources


class Engine(Execution):
    def _go_on(self) -> TurnReply:
        session, order, journal, request = self._session, self._order, self._journal, self._request()
        # A hold may have come since the plan. A change that has begun is finished, or it would be left half made.
        has_begun = journal.is_ours and (journal.change.has_disturbed or order.tasks_done)
        if (hold := load_hold(session.machine)) and not (request.releases or has_begun):
            return self._stop(Status.HELD, str(hold))
        host = self._host = request.observe(session)
        if waiting := self._wait(plan_cloud_init(host, request), request["platform_cloud_init_timeout"]):
            return waiting
        if self._has_rebooted():
            rebooting.require_gpus(host, request)
            host = self._host = restore_kept(session, journal, host, request)
        plan, parts = plan_host(session, host, request, journal.open_change)
        Plan(refusals=plan.refusals).raise_if_blocked()
        if journal.turn.rollback != order.rollback:
            if not (plan.steps or journal.open_change):
                Plan(refusals=plan.shortfalls).raise_if_blocked()
                return self._end_untouched(Status.REBOOT_REQUIRED if plan.reboots else Status.OK, "")
            self._require_approved(plan)
            journal.open(host, request, plan)
            session.machine.remove(store.HALT)
        elif journal.turn.kinds is None:
            self._require_approved(plan)
        journal.note(host, request, parts)
        return (
            self._before_steps(host, request, plan)
            or self._tasks(BEFORE, request, plan)
            or self._walk(host, request, parts)
            or self._tasks(AFTER, request, plan)
            or self._prove(request)
        )

    def _before_steps(self, host: Host, request: Request, plan: Plan) -> TurnReply | None:
        order, journal = self._order, self._journal
        if any(step.resource == "drain" for step in plan.steps) and not order.drained:
            return self._reply(Drain(plan.deferrals, _needs_gpus_closed(plan)))
        if waiting := self._wait(plan, request.busy_timeout):
            return waiting
        if journal.turn.kinds is None:
            kinds = kinds_of(host, plan.steps, request.verb)
            if not order.undoing and (order.permit is None or not set(kinds) <= set(order.permit)):
                return self._reply(AskRollout(kinds))
            if is_gated(request, plan, journal.change):
                journal.change = proof.measure_before(self._session, host, request, journal.change)
                self._host = None
            journal.turn = replace(journal.turn, kinds=kinds)
        return None

    def _tasks(self, name: str, request: Request, plan: Plan) -> TurnReply | None:
        step = tasks_step(request, name)
        if step not in plan.steps:
            return None
        self._session.steps.append(step)
        return self._reply(RunTasks(name))

    def _walk(self, host: Host, request: Request, parts: Parts) -> TurnReply | None:
        """Take each resource's steps. Once the host has changed, a part is planned again on what it shows now."""
        session = self._session
        # An earlier run's reboot. What comes back was kept for that run's request, and may not suit this one.
        restored = restore_kept(session, self._journal, host, request)
        if restored is not host:
            host = self._host = restored
            parts = {**parts, **plan_resources(session, host, request)}
            Plan(refusals=combined(parts.values()).refusals).raise_if_blocked()
            self._journal.note(host, request, parts)
        todo = [each for each, part in parts.items() if part.steps or isinstance(each, Reboot)]
        foreseen: list[Resource] = []
        while todo:
            resource = todo.pop(0)
            now = self._host = self._host or request.observe(session)
            if foreseen and now.answers:  # The first driver has come, so what it was waited for can be staged.
                todo[:0], foreseen = [*foreseen, resource], []
            elif isinstance(resource, Reboot):
                if any(part.reboots for part in parts.values()) or now is not host:
                    staged = rebooting.staged_reboots(session, now, request)
                    if reply := self._reboot(now, request, staged):
                        return reply
                    if staged.reboots and not now.answers:
                        break
            else:
                plan = parts[resource] if now is host else resource.plan(session, now, Plan())
                if waiting := self._wait(plan, request.busy_timeout):
                    return waiting
                if any(step.action is not None for step in plan.steps):
                    self._apply(resource, now, plan)
                elif not now.answers:
                    foreseen.append(resource)
        return None

    def _apply(self, resource: Resource, host: Host, plan: Plan) -> None:
        journal, earlier = self._journal, self._journal.change
        if plan.disturbs:
            journal.change = earlier.begin_step()
            journal.save()
            self._host = None
        try:
            resource.apply(self._session, host, plan)
        finally:
            journal.change = journal.change.end_step(earlier, disturbed=any(s.disturbs for s in self._session.steps))
        journal.save()

    def _prove(self, request: Request) -> TurnReply:
        session, journal = self._session, self._journal
        session.gpus.close()  # Success is what a fresh reader sees, and not the handle that wrote.
        host = self._host = request.observe(session)
        left = combined(plan_resources(session, host, request).values())
        session.warnings += left.warnings
        session.warnings += what_stays(request.undo, removes_driver=request.driver.absent) if request.undo else ()
        refuse_second_reboot(left.reboots, journal.change.rebooted_for(host))
        change = journal.change = journal.change.reboots_worked(host)
        proof.require_met(host, left)
        staged = any(reboot.staged for reboot in left.reboots)
        excused = not host.answers and (staged or request.driver.absent)
        releases = request.releases and is_held(session.machine)
        if not excused and (
            owes_resume(session.machine) or change.has_disturbed or releases or request.verb is Verb.MAINTAIN
        ):
            proof.require_health(session, host, request, change)
        if host.answers and is_gated(request, Plan(), change):
            proof.measure_after(session, request, change)
        if releases and host.answers:
            release(session.machine)
            session.steps.append(RELEASE)
        if shortfalls := dict.fromkeys((*journal.turn.shortfalls, *left.shortfalls)):
            journal.change = change.proved()
            return self._end(Status.REFUSED, " ".join(shortfalls), resume=host.answers)
        if not staged:
            return self._end(Status.CHANGED, "", resume=host.answers)
        rest = ", ".join(dict.fromkeys(step.resource for step in left.steps))
        why = f"A reboot is needed for {reasons_of(left.reboots)}." + (
            f" After it, run again to finish these: {rest}." * bool(rest)
        )
        return self._end(Status.REBOOT_REQUIRED, why, resume=host.answers)

    def _stop(self, status: Status, why: str) -> TurnReply:
        journal = self._journal
        if not journal.is_ours:
            return self._end_untouched(status, why)
        taken = [*journal.change.latest_steps, *map(TakenStep.of, self._session.steps)]
        disturbing = [step for step in taken if step.disturbs]
        if disturbing and not self._order.rollback and journal.change.has_way_back:
            why = f"{why} {self._retreat()}".strip()
        journal.take_steps()
        if status != Status.FAILED and disturbing:
            try:
                self._require_fit(status, disturbing)
                why = f"{why} The host is healthy, and a later run does the rest."
                journal.change = journal.change.interrupted()
            except GpufleetError as error:
                status, why = Status.FAILED, f"{why} {error}".strip()
        is_draining = status == Status.DEFERRED and owes_resume(self._session.machine) and not self._order.resumed
        if is_draining and value_of(self._declared, "drain_keep"):
            return self._end(status, f"{why} It goes on draining.", resume=False)
        return self._end(status, why, resume=status != Status.FAILED and not journal.change.is_unfinished)

    def _retreat(self) -> str:
        self._session.gpus.close()
        if not is_unusable(host := self._session.observe()):
            return ""
        self._journal.save()
        said, self._journal.change = put_driver_back(self._session, host, self._declared, self._journal.change)
        self._host = self._session.observe()
        return said

    def _require_fit(self, status: Status, disturbing: Sequence[TakenStep]) -> None:
        """A job may come between two steps. The host is then only deferred, if it can work as it is."""
        request = self._request()
        host = self._host = request.observe(self._session)
        has_old_driver = host.driver.library == self._journal.change.before["driver"]["version"]
        in_effect = {step.resource for step in disturbing} - {"ecc", *["driver"] * has_old_driver}
        stranded = self._journal.change.lacks_layout(host)
        unjudged = is_gated(request, Plan(), self._journal.change) and bool(in_effect)
        if status != Status.DEFERRED or stranded or unjudged or not host.answers:
            raise GpufleetError("The change is half made.")
        proof.require_health(self._session, host, request, self._journal.change)

    def _end(self, status: Status, why: str, *, resume: bool) -> TurnReply:
        journal, undoing = self._journal, self._order.undoing
        resume = resume and not undoing and owes_resume(self._session.machine)
        if self._order.drained and (record := load_record(self._session.machine)) and record.kept:
            self._session.warnings.append("The host stays drained, until the gpu_drain role resumes it.")
        if status != Status.HELD and (hold := load_hold(self._session.machine)):
            self._session.warnings.append(hold.sentence)
        journal.change = journal.change.ended(status, why, resume=resume)
        if status == Status.FAILED or undoing:
            journal.change = journal.change.fail()
        journal.save()
        return self._after_ending()

    def _finish(self) -> TurnReply:
        """A record that waits for a reboot or a job stays open, so that a later run proves the host."""
        journal, change = self._journal, self._journal.change
        status = Status.FAILED if self._order.undoing else self._ending.status
        if status in (Status.CHANGED, Status.REBOOT_REQUIRED):
            change = journal.change = change.proved()
        # A maintenance leaves nothing to prove later, since the host itself shows the reboot that it is owed.
        is_maintained = change.sound and not change.tags and status in (Status.REFUSED, Status.REBOOT_REQUIRED)
        if self._order.round and (status == Status.CHANGED or is_maintained):
            store.save(self._session.machine, store.MAINTENANCE, self._order.round)
        if status == Status.REBOOT_REQUIRED and not is_maintained:
            journal.save()
        elif status == Status.CHANGED or is_maintained or not (change.failed or change.has_disturbed):
            journal.close()
        elif status != Status.FAILED:
            journal.abandon_rollback()
        return self._reply(End())


def _needs_gpus_closed(plan: Plan) -> bool:
    return any(step.resource == "mig" or isinstance(step.action, Reload) for step in plan.steps)
