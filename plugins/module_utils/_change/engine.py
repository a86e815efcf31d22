"""Executes a host's plan, for a setup and a rollback alike.

One execution does all that can be done now, under the host's lock, and says what must happen `next`: the controller is
to `wait`, `drain`, `ask` the rollout, run the operator's `tasks`, wait for the `reboot`, `resume` or `end`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from .._drain.system.daemons import refuse_undrained
from .._drain.system.record import load_record, owes_resume
from .._host import store
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan, combined
from .._host.model.summary import summarize
from .._host.session import Session
from .._resources.base import Resource
from .._resources.driver.model.actions import Reload
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._variables import Declared
from . import proof, rebooting
from .journal import Journal
from .plan.history import what_stays
from .plan.record import disturbs, has_disturbed, has_way_back, is_unfinished, kinds_of, lacks_layout, latest_steps
from .request import Request, knowingly_undrained
from .retreat import is_unusable, put_driver_back
from .safeguards import AFTER, BEFORE, is_gated, tasks_step
from .survey import Parts, plan_host, plan_resources, request_for

Reply = dict[str, Any]


@dataclass(frozen=True)
class Order:
    """What only the controller knows."""

    run: str
    tags: list[str]
    rollback: bool = False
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


class Engine:
    def __init__(self, session: Session, declared: Declared, order: Order) -> None:
        self._session, self._declared, self._order = session, declared, order
        self._journal = Journal(session, declared, order.run)
        self._host: Host | None = None

    def advance(self) -> Reply:
        session = self._session
        if self._has_rebooted():
            rebooting.await_boot(session, self._request())
        with session.writing():
            if self._claim().get("ending"):  # The reply was lost on its way.
                return self._after_ending()
            if self._journal.is_going_down(session.machine.boot_id()):
                return self._reply("reboot")
            try:
                return self._go_on()
            except Exception as error:  # Whatever it was, the record must show that the change failed.
                known = isinstance(error, GpufleetError)
                return self._stop(getattr(error, "status", "failed"), str(error) if known else f"{error!r}.")

    def stop(self, status: str, why: str) -> Reply:
        """For what only the controller sees, such as a drain that does not take."""
        with self._session.writing():
            self._claim()
            return self._stop(status, why, may_resume=status != "failed")

    def finish(self) -> Reply:
        """After the resume."""
        with self._session.writing():
            self._claim()
            return self._finish()

    def _claim(self) -> dict[str, Any]:
        machine, order = self._session.machine, self._order
        self._journal = journal = Journal(self._session, self._declared, order.run)
        last = store.load(machine, store.LAST_CHANGE) or {}
        if not journal.change and last.get("run") == order.run:
            journal.change = last
        elif not order.first or order.run in (journal.change or last).get("ousted", ()):
            store.require_run(machine, order.run)
        return journal.turn if journal.turn.get("rollback") == order.rollback else {}

    def _has_rebooted(self) -> bool:
        return self._journal.has_rebooted and self._journal.turn["rollback"] == self._order.rollback

    def _request(self) -> Request:
        """What is still asked for, at this point of the turn."""
        order = self._order
        declared: Declared = {name: value for name, value in self._declared.items() if name not in order.tasks_done}
        if self._has_rebooted():
            declared = {**knowingly_undrained(declared), "allow_reboot": False}
        if order.undoing:
            declared = {**knowingly_undrained(declared), "rollback_changes": 1}
        return request_for(self._session, declared, order.tags, rollback=order.rollback)

    def _go_on(self) -> Reply:
        session, order, journal, request = self._session, self._order, self._journal, self._request()
        host = self._host = request.observe(session)
        if host.platform.cloud_init == "running" and host.platform.name in ("aws", "lambda"):
            # User data often installs packages or a driver, and SSH is up long before it ends.
            patience = request["platform_cloud_init_timeout"]
            why = f"cloud-init is still running. gpu_platform_cloud_init_timeout allows {patience} s, and 0 goes ahead."
            if waiting := patience and self._wait(Plan(deferrals=(why,)), patience):
                return waiting
        if self._has_rebooted():
            rebooting.require_gpus(host, request)
            host = self._host = rebooting.restore_unnamed(session, journal, host, request)
        plan, parts = plan_host(session, host, request, journal.change or None)
        Plan(refusals=plan.refusals).raise_if_blocked()
        if journal.turn.get("rollback") != order.rollback:
            if not (plan.steps or journal.change):
                return self._reply("end", status="reboot_required" if plan.reboots else "ok", msg="")
            journal.open(host, request, plan)
            session.machine.remove(store.HALT)
        journal.note(host, request, parts)
        return (
            self._before_steps(host, request, plan)
            or self._tasks(BEFORE, request, plan)
            or self._walk(host, request, parts)
            or self._tasks(AFTER, request, plan)
            or self._prove(request)
        )

    def _before_steps(self, host: Host, request: Request, plan: Plan) -> Reply | None:
        order, journal = self._order, self._journal
        if any(step.resource == "drain" for step in plan.steps) and not order.drained:
            return self._reply("drain", waiting_for=plan.deferrals, frees_gpus=_needs_gpus_closed(plan))
        if waiting := self._wait(plan, request.busy_timeout):
            return waiting
        if "kinds" not in journal.turn:
            kinds = kinds_of(host, plan.steps)
            if not order.undoing and (order.permit is None or not set(kinds) <= set(order.permit)):
                return self._reply("ask", kinds=kinds)
            if is_gated(request, plan, journal.change):
                proof.measure_before(self._session, host, request, journal.change)
                self._host = None
            journal.turn["kinds"] = kinds
        return None

    def _tasks(self, name: str, request: Request, plan: Plan) -> Reply | None:
        step = tasks_step(request, name)
        if step not in plan.steps:
            return None
        self._session.steps.append(step)
        return self._reply("tasks", tasks=name)

    def _walk(self, host: Host, request: Request, parts: Parts) -> Reply | None:
        """Take each resource's steps. Once the host has changed, a part is planned again on what it shows now."""
        session = self._session
        if rebooting.restore_unnamed(session, self._journal, host, request) is not host:  # An earlier run's reboot.
            self._host = None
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
        change, disturbing = self._journal.change, disturbs(step.resource for step in plan.steps)
        was = {key: change.get(key, False) for key in ("acting", "sound")}
        if disturbing:
            change.update(acting=True, sound=False)
            self._journal.save()
            self._host = None
        try:
            resource.apply(self._session, host, plan)
        finally:
            change.update(was, sound=was["sound"] and not disturbs(step.resource for step in self._session.steps))
        self._journal.save()

    def _reboot(self, host: Host, request: Request, staged: Plan) -> Reply | None:
        plan = request.resource(Reboot).plan(self._session, host, staged)
        if not plan.steps:
            return None
        refuse_second_reboot(host, staged.reboots, self._journal.change)
        if not request.declared.get("drain_method"):
            plan += refuse_undrained(self._session.machine)
        if request.drain and not self._order.drained and not plan.refusals:
            return self._reply("drain", waiting_for=plan.deferrals)
        # A host that is in service does not wait with a driver that no job can use.
        if waiting := self._wait(plan, request.busy_timeout if host.answers or self._order.drained else 0):
            return waiting
        sound = self._journal.change.pop("sound", False)
        try:
            rebooting.order_reboot(self._session, self._journal, host, request, staged, plan)
        except GpufleetError:
            self._journal.change["sound"] = sound
            raise
        return self._reply("reboot", msg=reasons_of(staged.reboots))

    def _wait(self, plan: Plan, patience: float) -> Reply | None:
        """Raises if the plan is refused, or is deferred for longer than that."""
        if plan.deferrals and not plan.refusals and self._order.waited < patience:
            return self._reply("wait", waiting_for=plan.deferrals, seconds=patience - self._order.waited)
        plan.raise_if_blocked()
        return None

    def _prove(self, request: Request) -> Reply:
        session, change = self._session, self._journal.change
        session.gpus.close()  # Success is what a fresh reader sees, and not the handle that wrote.
        host = self._host = request.observe(session)
        left = combined(plan_resources(session, host, request).values())
        session.warnings += left.warnings
        session.warnings += what_stays(request.undo, removes_driver=request.driver.absent) if request.undo else ()
        refuse_second_reboot(host, left.reboots, change)
        for reboot in change["reboots"]:
            if reboot.get("rollback") == request.rolling_back and reboot["boot_id"] != host.boot_id:
                reboot["keys"] = []  # It did its work, so the change may have a reboot again once it has been undone.
        proof.require_met(host, left)
        staged = any(reboot.staged for reboot in left.reboots)
        excused = not host.answers and (staged or request.driver.absent)
        if not excused and (owes_resume(session.machine) or has_disturbed(change)):
            proof.require_health(session, host, request)
        if host.answers and is_gated(request, Plan(), change):
            proof.measure_after(session, request, change)
        if not staged:
            return self._end("changed", "", resume=host.answers)
        rest = ", ".join(dict.fromkeys(step.resource for step in left.steps))
        why = f"A reboot is needed for {reasons_of(left.reboots)}." + (f" Then run again, for: {rest}." * bool(rest))
        return self._end("reboot_required", why, resume=host.answers)

    def _stop(self, status: str, why: str, may_resume: bool = True) -> Reply:
        journal = self._journal
        if not journal.is_ours:
            return self._reply("end", status=status, msg=why)
        taken = {step.resource for step in self._session.steps} | {s["resource"] for s in latest_steps(journal.change)}
        if disturbs(taken) and not self._order.rollback and has_way_back(journal.change):
            why = f"{why} {self._retreat()}".strip()
        journal.change["steps"] += [step.describe() for step in self._session.steps]
        self._session.steps = []
        if status != "failed" and disturbs(taken):
            try:
                self._require_fit(status, taken)
                why = f"{why} The host is healthy, and a later run does the rest."
                journal.change["sound"] = not journal.change.get("failed")
            except GpufleetError as error:
                status, why = "failed", f"{why} {error}".strip()
        return self._end(status, why, resume=may_resume and status != "failed" and not is_unfinished(journal.change))

    def _retreat(self) -> str:
        self._session.gpus.close()
        if not is_unusable(host := self._session.observe()):
            return ""
        self._journal.save()
        said = put_driver_back(self._session, host, self._declared, self._journal.change)
        self._host = self._session.observe()
        return said

    def _require_fit(self, status: str, taken: set[str]) -> None:
        """A job may come between two steps. The host is then only deferred, if it can work as it is."""
        request = self._request()
        host = self._host = request.observe(self._session)
        if host.driver.library == self._journal.change["before"]["driver"]["version"]:
            taken = taken - {"driver"}
        stranded = lacks_layout(self._journal.change, host)
        unjudged = is_gated(request, Plan(), self._journal.change) and disturbs(taken - {"ecc"})
        if status != "deferred" or stranded or unjudged or not host.answers:
            raise GpufleetError("The change is half made.")
        proof.require_health(self._session, host, request)

    def _end(self, status: str, why: str, *, resume: bool) -> Reply:
        journal, undoing = self._journal, self._order.undoing
        resume = resume and not undoing and owes_resume(self._session.machine)
        if self._order.drained and (record := load_record(self._session.machine)) and record.kept:
            self._session.warnings.append("The host stays drained, until the gpu_drain role resumes it.")
        journal.turn["ending"] = {"status": status, "msg": why, "resume": resume}
        if status == "failed" or undoing:
            journal.change.update(failed=True, sound=False)
        journal.save()
        return self._after_ending()

    def _after_ending(self) -> Reply:
        return self._reply("resume") if self._journal.turn["ending"]["resume"] else self._finish()

    def _finish(self) -> Reply:
        """A record that waits for a reboot or a job stays open, so that a later run proves the host."""
        journal, change = self._journal, self._journal.change
        status = "failed" if self._order.undoing else journal.turn["ending"]["status"]
        if status in ("changed", "reboot_required"):
            change.update(sound=True, failed=False)
        if status == "reboot_required":
            journal.save()
        elif status == "changed" or not (change.get("failed") or has_disturbed(change)):
            journal.close()
        elif status != "failed":
            journal.abandon_rollback()
        return self._reply("end")

    def _reply(self, next_step: str, **details: Any) -> Reply:
        session, journal = self._session, self._journal
        if journal.is_ours and next_step not in ("end", "reboot"):
            journal.save()
        steps = latest_steps(journal.change) if journal.is_ours else []
        return {
            **{key: session.results[key] for key in ("findings", "benchmark") if key in session.results},
            **({"host": summarize(self._host)} if self._host else {}),
            **journal.turn.get("ending", {}),
            "next": next_step,
            "opened": journal.is_ours,
            "boot_id": session.machine.boot_id(),
            "steps": steps,
            "begun": journal.turn.get("kinds"),
            "warnings": journal.turn.get("warnings", []),
            "disturbed": disturbs(step["resource"] for step in steps),
            "unfinished": is_unfinished(journal.change or None),
            "drained": owes_resume(session.machine),
            **details,
        }


def _needs_gpus_closed(plan: Plan) -> bool:
    return any(step.resource == "mig" or isinstance(step.action, Reload) for step in plan.steps)
