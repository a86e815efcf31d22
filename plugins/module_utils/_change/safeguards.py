"""What surrounds the steps of a change: the drain, the benchmark gate and the operator's own tasks."""

from __future__ import annotations

import os

from .._benchmark.system.baselines import load_baselines
from .._drain.system.daemons import refuse_undrained
from .._drain.system.hold import is_held
from .._drain.system.record import matching_record, owes_resume
from .._host.model.host import Host
from .._host.model.plan import HarmlessStep, Plan, Step
from .._host.model.verb import Verb
from .._host.session import Session
from .plan.record import ChangeRecord
from .request import Request

BEFORE, AFTER = "tasks_before", "tasks_after"
NO_FIGURES = (
    "The benchmark gate has nothing to compare with: the change began without it, and the host has no baseline. "
    "Roll the change back first, or finish it without gpu_benchmark_gate."
)


def plan_safeguards(session: Session, host: Host, request: Request, plan: Plan, change: ChangeRecord | None) -> Plan:
    """The plan with them."""
    machine, gated, tasks = session.machine, is_gated(request, plan, change), tasks_due(request, plan, change)
    if gated and change and not change.is_superseded(plan) and change.has_taken_effect(host):
        workload = request.benchmark.workload
        if workload not in change.figures and not load_baselines(machine, workload):
            plan += Plan(refusals=(NO_FIGURES,))
    if (gated or tasks) and (busy := host.busy_reasons()):
        who = "The benchmark gate" if gated else f"gpu_{tasks[0]}"
        plan += Plan(deferrals=(f"{who} needs idle GPUs, and {'; '.join(busy)}.",))
    # Staging ECC disturbs nobody. The reboot for it does, and is a step of its own.
    interrupts = any(step.interrupts != "nothing" and step.resource != "ecc" for step in plan.steps)
    if (interrupts or (tasks and request.verb is Verb.MAINTAIN)) and not request.declared.get("drain_method"):
        plan += refuse_undrained(machine)
    first, last = (tuple(tasks_step(request, name) for name in tasks if name == each) for each in (BEFORE, AFTER))
    drains = request.drain and (interrupts or gated or tasks)
    if request.drain and drains:
        first = (
            HarmlessStep("drain", "host", f"drain ({request.drain.method}), and resume after the health check"),
            *first,
        )
    if drains or owes_resume(machine) or (request.releases and is_held(machine)):
        matching_record(machine, request.drain)
    return Plan(first) + plan + Plan(last)


def is_gated(request: Request, plan: Plan, change: ChangeRecord | None) -> bool:
    """Whether the benchmark is to judge this change, which an earlier run may have made."""
    changes = plan.disturbs or (change is not None and change.has_disturbed)
    return bool(request["benchmark_gate"]) and changes and request.verb is not Verb.ROLLBACK


def tasks_due(request: Request, plan: Plan, change: ChangeRecord | None) -> list[str]:
    """A run that only proves an earlier one's change still owes the tasks after it."""
    changes = request.verb is Verb.MAINTAIN or any(step.disturbs or step.resource == "slurm" for step in plan.steps)
    begun = change is not None and (change.has_disturbed or change.is_unfinished)
    return [name for name, due in ((BEFORE, changes), (AFTER, changes or begun)) if due and request[name]]


def tasks_step(request: Request, name: str) -> Step:
    """Without the folder, since a plan may be made in one checkout and run in another."""
    return HarmlessStep("tasks", "host", f"run gpu_{name}, {os.path.basename(request[name] or '')}")
