"""A host's plan as the controller gets it, with what a rollout must know. Nothing here writes."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import asdict

from .._drain.system.record import load_record
from .._host import store
from .._host.hardware import has_unnoted_gpus
from .._host.machine import Machine
from .._host.model.errors import Damaged, GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.presence import why_gpus_are_missing
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.boot.resource import RuntimeFiles
from .._resources.reboot.plan import reasons_of
from .._resources.updates.resource import ASKED_FOR, Updates
from .._variables import Declared
from .change.planning import ResourcePlans, plan_host, request_for, require_owed
from .lifecycle.claims import note_claims, read_claims, word_of
from .lifecycle.gate import Gate
from .lifecycle.hold_file import load_holds, owes_resume
from .lifecycle.holding import describe_held, holds_to_end, why_not_released
from .model.claims import NO_WORD, WORK, explain
from .model.kinds import kinds_of
from .model.record import ChangeRecord
from .protocol import HostPlan, TurnPlan
from .records import load_change
from .request import Request


def describe_plan(
    session: Session, declared: Declared, tags: Collection[str], verb: Verb
) -> tuple[HostPlan, Host | None]:
    """Whatever stops the plan is a status. An audit gets the plan of a setup that no claim is in the way of."""
    machine, plan, host, result = session.machine, Plan(), None, HostPlan()
    unfinished = True  # Until the record is read. One that is damaged may be a failed canary's.
    try:
        is_half_made = True
        with contextlib.suppress(Damaged):  # That does not keep a hold from being placed.
            change = load_change(machine)
            unfinished, is_half_made = bool(change and change.is_unfinished), bool(change and change.is_half_made)
        if verb is not Verb.AUDIT and (held := describe_held(machine, declared, verb)):
            held["rollout"] = "blocks" if is_half_made else "none"
            return held, None
        change = load_change(machine)
        note_claims(result, claims := read_claims(machine), word_of(declared))
        request = request_for(session, declared, tags, Verb.SETUP if verb is Verb.AUDIT else verb)
        if claims and verb is not Verb.AUDIT:
            Gate(machine, verb, declared).foresee_claims().raise_if_blocked()
        if verb is not Verb.AUDIT:
            require_owed(request, change)
        with machine.unchanging():
            host = session.observe()
            result.update({"host": summarize(host), "in_effect": request.in_effect(host)})
            if why_gpus_are_missing(host):
                result["gpus_missing"] = True
            plan, parts = plan_host(session, host, request, change)
        status, why = _status(host, plan, request)
        if (
            verb is not Verb.AUDIT
            and claims
            and not is_half_made
            and (stays := _why_held(session, host, request, plan))
        ):
            plan, status, why, unfinished = Plan(), Status.HELD, stays, False
            result.update({"hold": load_holds(machine).label if request.drain else None, "sick": True})
        elif verb is not Verb.AUDIT and not plan.steps:
            session.warnings += filter(None, [explain(claims)])
        result["turn"] = _for_rollout(session, host, request, plan, change, is_out=bool(claims))
        if verb is Verb.MAINTAIN:
            result["turn"].update(_for_maintenance(session, request, parts, plan, has_record=change is not None))
    except GpufleetError as error:
        status, why = error.status, str(error)
    if status is not Status.WOULD_CHANGE:
        result["rollout"] = "blocks" if unfinished else "none"
    else:
        is_risky = any(step.interrupts == "host" for step in plan.steps)
        result["rollout"] = "first" if unfinished else "early" if is_risky else "queued"
    if verb is Verb.AUDIT:
        result["owes_reboot"] = any(reboot.staged for reboot in plan.reboots)
    return with_plan(session, result, plan, status, why), host


def with_plan(session: Session, result: HostPlan, plan: Plan, status: Status, why: str) -> HostPlan:
    session.warnings += plan.warnings
    result.update({"status": status, "msg": why, "reboot_required": bool(plan.reboots)})
    result["steps"] = [step.describe() for step in plan.steps]
    result["differences"] = list(map(asdict, plan.differences))
    result["provisional"] = plan.provisional
    if status in (Status.REFUSED, Status.FAILED):
        with contextlib.suppress(GpufleetError, OSError):  # The plan has its own error to tell.
            _note_standing(session.machine, result)
    return result


def _note_standing(machine: Machine, result: HostPlan) -> None:
    """A host that cannot be planned still counts against the rollout's limits, if it is out of service."""
    try:
        claims = [each for each in read_claims(machine) if each.kind not in WORK]
        result["may_be_out"] = owes_resume(machine)
    except Refused:  # A damaged record may hide a hold or a drain.
        claims, result["may_be_out"] = [], True
    if claims and "claims" not in result:
        note_claims(result, claims, NO_WORD)


def _why_held(session: Session, host: Host, request: Request, plan: Plan) -> str | None:
    holds = load_holds(session.machine)
    is_to_end = (holds and request.word.releases) or holds_to_end(session.machine, request.verb, request.word)
    return why_not_released(session, request, plan) if is_to_end and host.gpus else None


def _for_rollout(
    session: Session, host: Host, request: Request, plan: Plan, change: ChangeRecord | None, *, is_out: bool
) -> TurnPlan:
    halt = store.load(session.machine, store.HALT)
    return {
        "kinds": kinds_of(host, plan, request.verb),
        "disturbing": sorted({step.resource for step in plan.steps if step.disturbs}),
        "out": is_out or load_record(session.machine) is not None,
        "busy": bool(plan.deferrals),
        "boot_id": host.boot_id if host.gpus else None,
        "stale": bool(host.gpus and request.resource(RuntimeFiles).plan(session, host, plan).steps)
        or has_unnoted_gpus(session.machine, host),
        "open": change is not None and (is_out or change.is_unfinished or change.began_in == host.boot_id),
        "undone": bool(request.undo and request.undo.undone),
        "halt": {"hosts": halt["hosts"], "steps": halt["steps"]} if halt else None,
    }


def _for_maintenance(
    session: Session, request: Request, parts: ResourcePlans, plan: Plan, *, has_record: bool
) -> TurnPlan:
    """Tasks and a reboot that nothing calls for look the same on a host that has had them."""
    updates, kept = parts.get(request.resource(Updates), Plan()), store.load(session.machine, store.MAINTENANCE)
    needs = has_record or updates.steps or any(reboot != ASKED_FOR for reboot in plan.reboots)
    returns = owes_resume(session.machine) or holds_to_end(session.machine, request.verb, request.word)
    return {
        "only_asked": not (needs or returns),
        "round": {"asked": kept["asked"], "began": kept["began"], "hosts": kept["hosts"]} if kept else None,
        "unmet": " ".join((*plan.refusals, *plan.shortfalls)),
        "updates_left": _news_of(session, request.resource(Updates)),
    }


def _news_of(session: Session, updates: Updates) -> list[dict[str, object]] | None:
    from .._resources.updates.left import as_note, read_note

    return None if updates.left is None or read_note(session.machine) == (updates.left, {}) else as_note(updates.left)


def _status(host: Host, plan: Plan, request: Request) -> tuple[Status, str]:
    if plan.refusals:
        return Status.REFUSED, " ".join(plan.refusals)
    if not host.gpus:
        hint = " To build an image on it, set gpu_image_for." * ("driver_version" in request.declared)
        return Status.SKIPPED, f"No NVIDIA GPU.{hint}"
    if plan.shortfalls and not plan.steps:
        return Status.REFUSED, " ".join(plan.shortfalls)
    keeps_draining = request.keeps_draining and any(step.resource == "drain" for step in plan.steps)
    if plan.deferrals and not (request.busy_timeout or keeps_draining):
        return Status.DEFERRED, " ".join(plan.deferrals)
    notes = [*plan.deferrals, f"It is waited for, up to {request.busy_timeout} s."] if plan.deferrals else []
    notes += plan.shortfalls
    if plan.reboots and not request.consent.reboot:
        notes.append(f"A reboot is needed for {reasons_of(plan.reboots)}.")
    return Status.WOULD_CHANGE if plan.steps else Status.REBOOT_REQUIRED if plan.reboots else Status.OK, " ".join(notes)
