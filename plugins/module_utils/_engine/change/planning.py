"""The plan for a whole host. Nothing here writes."""

from __future__ import annotations

import functools
from collections.abc import Collection
from dataclasses import replace

from ..._host.driver_state import read_driver
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, combined
from ..._host.model.verb import Verb
from ..._host.recording import OnlyHostKnows
from ..._host.session import Session
from ..._resources.base import Resource, TurnProgress
from ..._resources.boot.resource import Boot, RuntimeFiles
from ..._resources.model import Snapshot
from ..._resources.reboot.plan import refuse_second_reboot
from ..._variables import Declared, is_whole_run, value_of
from ..lifecycle.hold_file import owes_resume
from ..lifecycle.holding import holds_to_end, plan_ignoring, release_steps
from ..model.approval import VerifyingStep
from ..model.record import ChangeRecord
from ..platform import plan_platform
from ..records import load_change, load_last_change
from ..request import Request

ResourcePlans = dict[Resource, Plan]
UPDATES = "maintain_upgrade"
_UNCOVERED = "An earlier run left a change unfinished here that these tags do not cover. Run without tags."
_PUT_BACK = VerifyingStep("verify", "host", "put back the MIG layout and settings that a reboot or reset has wiped")
_VERIFY = VerifyingStep("verify", "host", "verify the change that an earlier run began, and resume the host")


def request_for(
    session: Session, declared: Declared, tags: Collection[str], verb: Verb, progress: TurnProgress | None = None
) -> Request:
    progress = progress or TurnProgress()
    if verb is Verb.MAINTAIN and (change := load_change(session.machine)):
        progress = replace(progress, had_reboot=change.has_had_upkeep_reboot(session.machine.boot_id()))
    ask = functools.partial(Request, declared, tags, verb, progress=progress)
    if verb is Verb.ROLLBACK:
        from ..model.history import to_undo  # Only a rollback needs the history.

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
    from ..model.history import changes_of

    return changes_of(load_change(session.machine), load_last_change(session.machine))


def plan_resources(session: Session, host: Host, request: Request) -> ResourcePlans:
    """What differs from the request, by resource and in their order, with no regard to an earlier change."""
    driver, boot = request.driver, request.resource(Boot)
    parts: ResourcePlans = {driver: _plan_one(driver, session, host, Plan())}
    plan = parts[driver]
    if not host.answers and (plan.refusals or (plan.reboots and not (plan.steps or request.consent.reboot))):
        return parts  # Nothing else can be seen or done.
    for resource in request.resources:
        coming = combined(parts.values())
        chosen = resource.is_chosen(request.verb, request.tags, coming)
        has_driver = not (driver.absent and resource.needs_driver) or (resource is boot and boot.is_removed)
        if chosen and has_driver and not (resource in parts or isinstance(resource, RuntimeFiles)):
            parts[resource] = _plan_one(resource, session, host, coming)
    return {resource: parts[resource] for resource in request.resources if resource in parts}


def tags_cover(tags: Collection[str], change: ChangeRecord) -> bool:
    """A run with these tags plans all that the change's runs did."""
    return is_whole_run(tags) if change.tags is None else set(tags) >= set(change.tags)


def _plan_one(resource: Resource, session: Session, host: Host, coming: Plan) -> Plan:
    try:
        return resource.plan(session, host, coming)
    except OnlyHostKnows:
        return replace(resource.plan_unseen(host, coming), provisional=True)


def plan_host(
    session: Session, host: Host, request: Request, change: ChangeRecord | None, *, is_in_turn: bool = False
) -> tuple[Plan, ResourcePlans]:
    """All that a turn would do, and each resource's part of it. `is_in_turn`: this run has taken `change` already."""
    machine, plan = session.machine, plan_platform(session, host, request)
    unfinished = change is not None and change.is_unfinished
    if not (host.gpus or plan.refusals) and unfinished:
        raise GpufleetError("An earlier run failed on this host, and now it shows no NVIDIA GPU.")
    if plan.refusals or not host.gpus:
        return plan, {}
    is_uncovered = change and not tags_cover(request.tags, change)
    # A rollback of some tags reopens a finished change, which is then unfinished by its own doing.
    is_reopened = is_in_turn and request.verb is Verb.ROLLBACK
    if unfinished and is_uncovered and not (request.verb.is_upkeep or is_reopened):
        raise Refused(_UNCOVERED)
    parts = plan_resources(session, host, request)
    plan += combined(parts.values())
    if change and not request.retries_reboot:
        refuse_second_reboot(plan.reboots, change.rebooted_for(host))
    if change and change.owes_restore(host):
        plan += Plan((_PUT_BACK,))
    if (change or owes_resume(machine)) and (plan.steps or not plan.reboots or unfinished):
        plan += Plan((_VERIFY,))
    if request.undo:
        from ..model.history import what_stays

        plan += Plan(warnings=what_stays(request.undo, removes_driver=request.driver.absent))
    if ended := holds_to_end(machine, request.verb, request.word):
        plan += Plan((*plan_ignoring(machine, request.declared), *release_steps(ended)))
    if not (plan.steps or request.verb is Verb.MAINTAIN):
        return plan, parts
    return _with_safeguards(session, host, request, change, plan, parts)


def _with_safeguards(
    session: Session, host: Host, request: Request, change: ChangeRecord | None, plan: Plan, parts: ResourcePlans
) -> tuple[Plan, ResourcePlans]:
    """Adds what surrounds the steps. Most hosts of most runs have none, and so need not import it."""
    from .safeguards import plan_safeguards, tasks_due

    tasks = tasks_due(request, parts, change)
    if not (plan.steps or tasks):
        return plan, parts
    runtime_files = request.resource(RuntimeFiles)
    parts = {runtime_files: runtime_files.plan(session, host, plan), **parts}
    plan = plan_safeguards(session, host, request, parts[runtime_files] + plan, tasks, change)
    if request.undo:
        from ..model.history import plan_undoing

        plan = plan_undoing(_changes(session), request.undo) + plan
    # The change ends by replacing this, so one that is not understood must stop it now.
    load_last_change(session.machine)
    once_each = {(step.resource, step.target, step.summary): step for step in plan.steps}
    return replace(plan, steps=tuple(once_each.values())), parts


def require_owed(request: Request, change: ChangeRecord | None) -> None:
    """Only a rollback gives up what a change or a maintenance has yet to do."""
    if not (change and change.is_unfinished) or request.verb is Verb.ROLLBACK:
        return
    asked = {*request.tasks, *[UPDATES] * (value_of(request.declared, UPDATES) != "none")}
    if lacking := [f"gpu_{name}" for name in change.owed if name not in asked]:
        raise Refused(
            f"An earlier run had {' and '.join(lacking)}, and that work has not succeeded on this host. "
            "Run with the same variables, or give it up with gpu_rollback."
        )
