"""The plan for a whole host. Nothing here writes."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any

from .._drain.system.hold import is_held, load_hold
from .._drain.system.record import owes_resume
from .._host import store
from .._host.driver_state import read_driver
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import HarmlessStep, Plan, combined
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.plan.presence import why_gpus_are_missing
from .._host.session import Session
from .._resources.base import Resource, Snapshot
from .._resources.boot.resource import Boot, OwnCopy
from .._resources.reboot.plan import reasons_of, refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .._resources.updates.resource import ASKED_FOR
from .._variables import TAGS, Declared, value_of
from .holding import RELEASE, describe_hold, why_not_released
from .plan.history import changes_of, plan_undoing, to_undo, what_stays
from .plan.kinds import kinds_of
from .plan.record import ChangeRecord
from .platform import plan_platform
from .records import load_change, load_last_change
from .request import Progress, Request

Parts = dict[Resource, Plan]
UNFINISHED = "An earlier run left a change unfinished here. Finish it with its own playbook, or with gpu_rollback."
_UNCOVERED = "An earlier run left a change unfinished here that these tags do not cover. Run without tags."


def request_for(
    session: Session, declared: Declared, tags: Collection[str], verb: Verb, progress: Progress | None = None
) -> Request:
    progress = progress or Progress()
    if verb is Verb.MAINTAIN and (change := load_change(session.machine)):
        progress = progress._replace(had_reboot=change.has_had_upkeep_reboot(session.machine.boot_id()))
    ask = functools.partial(Request, declared, tags, verb, progress=progress)
    if verb is Verb.ROLLBACK:
        return ask(undo=to_undo(_changes(session), value_of(declared, "rollback_changes")))
    request = ask()
    if verb.is_upkeep or "driver" not in tags:
        return request
    change, wanted = load_change(session.machine), request.driver.wanted
    # Nobody asks for the driver any more that a change left half installed, so the host gets its own back.
    if change and change.is_unfinished and not (wanted and (wanted.version or wanted.absent)):
        driver = read_driver(session.machine)
        is_whole = driver.loaded is not None and driver.loaded == driver.library == driver.on_disk
        if not is_whole and change.has_way_back:
            return ask(driver_snapshot=Snapshot(change.before, change.touched))
    return request


def _changes(session: Session) -> list[ChangeRecord]:
    return changes_of(load_change(session.machine), load_last_change(session.machine))


def plan_resources(session: Session, host: Host, request: Request) -> Parts:
    """What differs from the request, by resource and in their order, with no regard to an earlier change."""
    driver, boot = request.driver, request.resource(Boot)
    parts: Parts = {driver: driver.plan(session, host, Plan())}
    plan = parts[driver]
    if not host.answers and (plan.refusals or (plan.reboots and not (plan.steps or request.consent.reboot))):
        return parts  # Nothing else can be seen or done.
    for resource in request.resources:
        coming = combined(parts.values())
        chosen = resource.is_chosen(request.verb, request.tags, coming)
        has_driver = not driver.absent or isinstance(resource, Reboot) or (resource is boot and boot.is_removed)
        if chosen and has_driver and not (resource in parts or isinstance(resource, OwnCopy)):
            parts[resource] = resource.plan(session, host, coming)
    return {resource: parts[resource] for resource in request.resources if resource in parts}


def plan_host(session: Session, host: Host, request: Request, change: ChangeRecord | None) -> tuple[Plan, Parts]:
    """All that a turn would do, and each resource's part of it."""
    machine, plan = session.machine, plan_platform(session, host, request)
    unfinished = change is not None and change.is_unfinished
    if not (host.gpus or plan.refusals) and unfinished:
        raise GpufleetError("An earlier run failed on this host, and now it shows no NVIDIA GPU.")
    if plan.refusals or not host.gpus:
        return plan, {}
    if change and unfinished and not set(request.tags) >= set(TAGS if change.tags is None else change.tags):
        raise Refused(UNFINISHED if request.verb.is_upkeep else _UNCOVERED)
    parts = plan_resources(session, host, request)
    plan += combined(parts.values())
    if change and not request["retry_reboot"]:
        refuse_second_reboot(plan.reboots, change.rebooted_for(host))
    if change and change.owes_restore(host):
        plan += Plan(
            (HarmlessStep("verify", "host", "put back the MIG layout and settings that a reboot or reset has wiped"),)
        )
    if (change or owes_resume(machine)) and (plan.steps or not plan.reboots or unfinished):
        plan += Plan(
            (HarmlessStep("verify", "host", "verify the change that an earlier run began, and resume the host"),)
        )
    if request.undo:
        plan += Plan(warnings=what_stays(request.undo, removes_driver=request.driver.absent))
    if request.releases and is_held(machine):
        plan += Plan((RELEASE,))
    if not (plan.steps or request.verb is Verb.MAINTAIN):
        return plan, parts
    return _as_turn(session, host, request, change, plan, parts)


def _as_turn(
    session: Session, host: Host, request: Request, change: ChangeRecord | None, plan: Plan, parts: Parts
) -> tuple[Plan, Parts]:
    """Adds what surrounds the steps. Most hosts of most runs have none, and so need not import it."""
    from .safeguards import plan_safeguards, tasks_due

    if not (plan.steps or tasks_due(request, plan, change)):
        return plan, parts
    own_copy = request.resource(OwnCopy)
    parts = {own_copy: own_copy.plan(session, host, plan), **parts}
    plan = plan_safeguards(session, host, request, parts[own_copy] + plan, change)
    if request.undo:
        plan = plan_undoing(_changes(session), request.undo) + plan
    # The change ends by replacing this, so one that is not understood must stop it now.
    load_last_change(session.machine)
    once_each = {(step.resource, step.target, step.summary): step for step in plan.steps}
    return replace(plan, steps=tuple(once_each.values())), parts


def describe_plan(
    session: Session, declared: Declared, tags: Collection[str], verb: Verb
) -> tuple[dict[str, Any], Host | None]:
    """What `plan_info` returns, with what a rollout must know under "turn". Whatever stops the plan is a status."""
    plan, host, unfinished, audit = Plan(), None, False, verb is Verb.AUDIT
    result: dict[str, Any] = {}
    try:
        change = load_change(session.machine)
        unfinished = change is not None and change.is_unfinished
        is_half_made = unfinished and not (change and change.repair)
        if not audit and (held := describe_hold(session.machine, declared)):
            return {**held, "rollout": "blocks" if is_half_made else "none"}, None
        request = request_for(session, declared, tags, Verb.SETUP if audit else verb)
        host = request.observe(session)
        result.update(host=summarize(host), in_effect=request.in_effect(host))
        result.update({"gpus_missing": True} if why_gpus_are_missing(host) else {})
        plan = plan_host(session, host, request, change)[0]
        status, why = _status(host, plan, request)
        if RELEASE in plan.steps and not is_half_made and (sick := why_not_released(session, host, request, plan)):
            plan, status, why, unfinished = Plan(), Status.HELD, sick, False
            result["hold"] = request.drain and (hold := load_hold(session.machine)) and hold.label
        result["turn"] = {
            "kinds": kinds_of(host, plan.steps, request.verb),
            "disturbing": sorted({step.resource for step in plan.steps if step.disturbs}),
            "out": bool(request["drain_keep"]) and owes_resume(session.machine),
            **(_for_maintenance(session, plan, change) if request.verb is Verb.MAINTAIN else {}),
            "busy": bool(plan.deferrals),
            "boot_id": host.boot_id if host.gpus else None,
            "stale": bool(host.gpus and request.resource(OwnCopy).plan(session, host, plan).steps),
            "open": unfinished or (change is not None and change.began_in == host.boot_id),
            "undone": request.undo and request.undo.undone,
            "halt": store.load(session.machine, store.HALT),
        }
    except GpufleetError as error:
        status, why = error.status, str(error)
    session.warnings += plan.warnings
    result.update(status=status, msg=why, rollout=_place_in_rollout(status, plan, unfinished))
    result.update(steps=[step.describe() for step in plan.steps], differences=list(map(asdict, plan.differences)))
    if audit:
        result["owes_reboot"] = any(reboot.staged for reboot in plan.reboots)
    return {**result, "reboot_required": bool(plan.reboots), "provisional": plan.provisional}, host


def _for_maintenance(session: Session, plan: Plan, change: ChangeRecord | None) -> dict[str, Any]:
    """Tasks and a reboot that nothing calls for look the same on a host that has had them."""
    needs = any(step.resource in ("updates", "verify", "hold") for step in plan.steps) or change is not None
    needs = needs or any(reboot != ASKED_FOR for reboot in plan.reboots)
    return {"only_asked": not needs, "round": store.load(session.machine, store.MAINTENANCE)}


def _status(host: Host, plan: Plan, request: Request) -> tuple[str, str]:
    if plan.refusals:
        return Status.REFUSED, " ".join(plan.refusals)
    if not host.gpus:
        hint = " To build an image on it, set gpu_image_for." * ("driver_version" in request.declared)
        return Status.SKIPPED, f"No NVIDIA GPU.{hint}"
    if plan.shortfalls and not plan.steps:
        return Status.REFUSED, " ".join(plan.shortfalls)
    keeps_draining = request["drain_keep"] and any(step.resource == "drain" for step in plan.steps)
    if plan.deferrals and not (request.busy_timeout or keeps_draining):
        return Status.DEFERRED, " ".join(plan.deferrals)
    notes = [*plan.deferrals, f"It is waited for, up to {request.busy_timeout} s."] if plan.deferrals else []
    notes += plan.shortfalls
    if plan.reboots and not request.consent.reboot:
        notes.append(f"A reboot is needed for {reasons_of(plan.reboots)}.")
    return Status.WOULD_CHANGE if plan.steps else Status.REBOOT_REQUIRED if plan.reboots else Status.OK, " ".join(notes)


def _place_in_rollout(status: str, plan: Plan, unfinished: bool) -> str:
    if status != Status.WOULD_CHANGE:
        return "blocks" if unfinished else "none"
    return "first" if unfinished else "early" if any(step.interrupts == "host" for step in plan.steps) else "queued"
