"""Executes a host's plan, for a setup, a maintenance and a rollback alike."""

from __future__ import annotations

from dataclasses import replace

from ..._host import store
from ..._host.model.host import Host
from ..._host.model.plan import Plan, combined
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._resources.base import Resource
from ..._resources.reboot.resource import Reboot
from ..._resources.updates.resource import Updates
from ..._variables import value_of
from .. import proof, rebooting, soaking
from ..lifecycle.claims import read_claims
from ..lifecycle.gate import Act
from ..model.kinds import kinds_of
from ..model.record import TASKS
from ..platform import plan_cloud_init
from ..protocol import Again, AskRollout, RunTasks, TurnReply
from ..request import AFTER, BEFORE, Request
from ..restoring import restore_saved_gpus
from .concluding import Concluding
from .planning import UPDATES, ResourcePlans, plan_host, plan_resources, require_owed
from .safeguards import act_of, is_gated, tasks_step


class Engine(Concluding):
    def _go_on(self) -> TurnReply:
        session, order, journal, request = self._session, self._order, self._journal, self._request()
        require_owed(request, journal.open_change)
        host = self._host = session.observe()
        if waiting := self._wait(plan_cloud_init(host, request), request.cloud_init_timeout):
            return waiting
        if self._has_rebooted():
            rebooting.require_gpus(host, request)
            if reply := self._before_restoring(host, request):
                return reply
            host = self._host = restore_saved_gpus(session, journal, host, request)
        plan, parts = plan_host(session, host, request, journal.open_change, is_in_turn=journal.is_ours)
        Plan(refusals=plan.refusals).raise_if_blocked()
        if journal.run_notes.rollback != order.rollback:
            if not (plan.steps or journal.open_change):
                Plan(refusals=plan.shortfalls).raise_if_blocked()
                return self._end_untouched(Status.REBOOT_REQUIRED if plan.reboots else Status.OK, "")
            self._require_approved(plan)
            journal.open(host, request, plan, order.controller)
            session.machine.remove(store.HALT)
        return (
            self._before_steps(host, request, plan, parts)
            or self._tasks(BEFORE, request, plan)
            or self._before_restoring(host, request)
            or self._walk(host, request, parts)
            or self._tasks(AFTER, request, plan)
            or self._prove(request)
        )

    def _before_steps(self, host: Host, request: Request, plan: Plan, parts: ResourcePlans) -> TurnReply | None:
        order, journal, is_measured = self._order, self._journal, is_gated(request, plan, self._journal.change)
        act = act_of(request, plan, is_measured=is_measured)
        frees_gpus = any(resource.needs_gpus_closed(part) for resource, part in parts.items())
        if reply := self._pass_gate(act, self._patience(host, request), frees_gpus=frees_gpus):
            return reply
        kinds = kinds_of(host, plan, request.verb)
        is_permitted = order.undoing or (order.permit is not None and set(kinds) <= set(order.permit))
        if journal.run_notes.kinds is None and not is_permitted:
            return self._reply(AskRollout(kinds))
        if journal.run_notes.kinds is None or not journal.change.has_begun:
            journal.note_start(host, request)
        if request.verb is Verb.MAINTAIN:
            updates = request.resource(Updates)
            has_updates = updates.scope != "none" and bool(parts.get(updates, Plan()).steps)
            journal.change = journal.change.owing([*request.tasks, *[UPDATES] * has_updates])
        journal.note(host, request, parts)
        if journal.run_notes.kinds is None:
            if is_measured:
                journal.change = proof.measure_before(self._session, host, request, journal.change)
                self._host = None
                self._gate.note_slow_work()
            steps = (step for step in plan.steps if step.disturbs or step.resource == TASKS)
            soaking.note_change(self._session.machine, order, kinds, steps)
            journal.run_notes = replace(journal.run_notes, kinds=kinds)
        return None

    def _tasks(self, name: str, request: Request, plan: Plan) -> TurnReply | None:
        step, journal = tasks_step(request, name), self._journal
        if step not in plan.steps:
            return None
        if reply := self._pass_gate(act_of(request, Plan((step,)))):
            return reply
        self._session.steps.append(step)
        due = (each for each in request.tasks if tasks_step(request, each) in plan.steps)
        claims, is_knowing = read_claims(self._session.machine), value_of(self._declared, "drain_method") == "none"
        journal.change = journal.change.owing(due).begin_tasks(name, claims, stays_in_service=is_knowing)
        return self._reply(RunTasks(name))

    def _walk(self, host: Host, request: Request, parts: ResourcePlans) -> TurnReply | None:
        """Take each resource's steps. Once the host has changed, a part is planned again on what it shows now."""
        session = self._session
        # An earlier run's reboot. What comes back was kept for that run's request, and may not suit this one.
        restored = restore_saved_gpus(session, self._journal, host, request)
        if restored is not host:
            host = self._host = restored
            parts = {**parts, **plan_resources(session, host, request)}
            Plan(refusals=combined(parts.values()).refusals).raise_if_blocked()
            self._journal.note(host, request, parts)
        todo = [each for each, part in parts.items() if part.steps or isinstance(each, Reboot)]
        foreseen: list[Resource] = []
        while todo:
            resource = todo.pop(0)
            now = self._host = self._host or session.observe()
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
                frees_gpus = resource.needs_gpus_closed(plan)
                if reply := self._pass_gate(Act(plan), request.busy_timeout, frees_gpus=frees_gpus):
                    return reply
                if any(step.action is not None for step in plan.steps):
                    self._apply(resource, now, plan)
                    if resource.first_part(plan):
                        return self._pass_gate(Act(plan)) or self._reply(Again())
                elif not now.answers:
                    foreseen.append(resource)
        return None

    def _apply(self, resource: Resource, host: Host, plan: Plan) -> None:
        journal, earlier = self._journal, self._journal.change
        name = resource.first_part(plan) or type(resource).__name__
        resets = any(step.resets_gpus for step in plan.steps)
        if plan.disturbs:
            journal.change = earlier.begin_step().begin_reset() if resets else earlier.begin_step()
            journal.save()
            self._host = None
        try:
            resource.apply(self._session, host, plan)
            journal.change = journal.change.end_reset() if resets else journal.change
        finally:
            journal.change = journal.change.end_step(earlier, disturbed=any(s.disturbs for s in self._session.steps))
        # Only the first time counts, so that a step which keeps coming back cannot keep the turn from its end.
        if name not in journal.run_notes.applied:
            journal.change = journal.change.applied(name)
            if resource.takes_time:
                self._gate.note_slow_work()
        journal.save()
