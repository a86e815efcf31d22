"""What surrounds the steps of a change: the drain, the benchmark gate and the operator's own tasks."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence

from ..._benchmark.system.baselines import load_baselines
from ..._drain.system.record import matching_record
from ..._host.model.host import Host
from ..._host.model.plan import HarmlessStep, Plan, Step
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._resources.base import Resource
from ..lifecycle.gate import Act, Gate
from ..lifecycle.hold_file import owes_resume
from ..lifecycle.holding import holds_to_end
from ..model.record import TASKS, ChangeRecord
from ..request import AFTER, BEFORE, Request

NO_FIGURES = (
    "The benchmark gate has nothing to compare with: the change began without it, and the host has no baseline. "
    "Roll the change back first, or finish it without gpu_benchmark_gate."
)


def plan_safeguards(
    session: Session, host: Host, request: Request, plan: Plan, tasks: Sequence[str], change: ChangeRecord | None
) -> Plan:
    """The plan with them. `tasks` are those that are due."""
    machine, gated = session.machine, is_gated(request, plan, change)
    if gated and change and not change.is_superseded(plan) and change.has_taken_effect(host):
        workload = request.benchmark.workload
        if workload not in change.figures and not load_baselines(machine, workload):
            plan += Plan(refusals=(NO_FIGURES,))
    if (gated or tasks) and (busy := host.busy_reasons()):
        who = "The benchmark gate" if gated else f"gpu_{tasks[0]}"
        plan += Plan(deferrals=(f"{who} needs idle GPUs, and {'; '.join(busy)}.",))
    first, last = (tuple(tasks_step(request, name) for name in tasks if name == each) for each in (BEFORE, AFTER))
    plan = Plan(first) + plan + Plan(last)
    act = act_of(request, plan, is_measured=gated)
    plan += Gate(machine, request.verb, request.declared).foresee_drain(act)
    drains = request.drain and (act.wants_drain or plan.interrupts)
    if request.drain and drains:
        summary = f"drain ({request.drain.method}), and resume after the health check"
        plan = Plan((HarmlessStep("drain", "host", summary),)) + plan
    if drains or owes_resume(machine) or holds_to_end(machine, request.verb, request.word):
        matching_record(machine, request.drain)
    return plan


def act_of(request: Request, plan: Plan, *, is_measured: bool = False) -> Act:
    """A maintenance's tasks are what it is for, and so are taken to interrupt."""
    has_tasks = any(step.resource == TASKS for step in plan.steps)
    return Act(plan, interrupts=has_tasks and request.verb is Verb.MAINTAIN, wants_drain=has_tasks or is_measured)


def is_gated(request: Request, plan: Plan, change: ChangeRecord | None) -> bool:
    """Whether the benchmark is to judge this change, which an earlier run may have made."""
    changes = plan.disturbs or (change is not None and change.has_disturbed)
    return request.has_benchmark_gate and changes and request.verb is not Verb.ROLLBACK


def tasks_due(request: Request, parts: Mapping[Resource, Plan], change: ChangeRecord | None) -> list[str]:
    """A run that only proves an earlier one's change still owes the tasks after it."""
    changes = request.verb is Verb.MAINTAIN or any(each.calls_for_tasks(plan) for each, plan in parts.items())
    begun = change is not None and (change.has_disturbed or change.is_unfinished)
    owes_first = change is not None and change.is_unfinished and BEFORE in change.owed
    due = {BEFORE: changes or (owes_first and request.verb is not Verb.ROLLBACK), AFTER: changes or begun}
    return [name for name in request.tasks if due[name]]


def tasks_step(request: Request, name: str) -> Step:
    """Without the folder, since a plan may be made in one checkout and run in another."""
    return HarmlessStep(TASKS, "host", f"run gpu_{name}, {os.path.basename(request.tasks.get(name, ''))}")
