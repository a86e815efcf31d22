"""The stages of a change to a whole host. Its record on the host lets a later run finish what this one cannot."""

from __future__ import annotations

import time
import uuid
from collections.abc import Mapping
from dataclasses import replace

from .._drain.system.record import drained_by_us
from .._health.check import check_health
from .._health.model.finding import explained, failures
from .._host import store
from .._host.machine import wait_for
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan, Step
from .._host.model.summary import summarize
from .._host.session import Session
from .._resources.boot.apply import run_boot_plan
from .._resources.boot.files import read_boot_files
from .._resources.boot.plan.steps import managed_parts, plan_runtime, without
from .._resources.boot.restore import restore
from .._resources.driver.model.wanted import DEFAULT_FABRIC_TIMEOUT
from .._resources.driver.plan.fabric import fabric_problem
from .._resources.mig.owners import other_mig_owners
from .._resources.workloads.apply.refresh import refresh_handover
from .model import Request
from .plan.reboot import reasons_of, refuse_second_reboot
from .plan.record import (
    Change,
    disturbs,
    has_disturbed,
    is_superseded,
    is_unfinished,
    latest_steps,
    new_change,
    owes_restore,
    updated,
)
from .survey import check_reboot, earlier_state, is_gated, observe_for, plan_devices, plan_host, plan_wanted

Result = dict[str, object]
_DRIVER_WAIT = 120
# Longer silences on an SSH connection get it dropped by some gateways, so the role asks again instead.
_LONGEST_WAIT = 120


def require_run(session: Session, run: str | None) -> None:
    """A live run cannot be told from one that was cut off, so the latest to begin has the host, and the other stops."""
    if run and not session.check_mode and (store.load(session.machine, store.CHANGE) or {}).get("run") != run:
        raise GpufleetError("Another run has taken over the change to this host, so this one stopped.")


def begin(session: Session, request: Request, contents: Mapping[str, str]) -> Result:
    """Plan again, since the batch may have waited long, and write down where the host started."""
    with session.writing():
        host = observe_for(session, request)
        plan = plan_host(session, host, request)
        (replace(plan, deferrals=()) if request.busy_timeout else plan).raise_if_blocked()
        earlier = store.load(session.machine, store.CHANGE)
        if earlier and is_superseded(earlier, plan) and not (request.rolling_back or session.check_mode):
            _close(session, earlier)
        change = _opened(session, host, request, plan)
        gated, disturbing = is_gated(request, plan, change), disturbs(step.resource for step in plan.steps)
        result: Result = {
            "run": uuid.uuid4().hex,
            "proves": disturbing or has_disturbed(change),
            # A retry keeps the baseline from before the first attempt.
            "benchmark_before": gated and disturbing and host.answers and not is_unfinished(change),
            "benchmark_after": gated,
        }
        if request.rolling_back:
            result["rollback_to"] = earlier_state(session.machine)
        if request.retry_reboot:
            change["reboots"] = []
        change.update(run=result["run"], attempt=len(change["steps"]), deadline=time.time() + request.busy_timeout)
        change["drains"] = any(step.resource == "drain" for step in plan.steps)
        ready = not (plan.deferrals or change["drains"])
        return {**result, **_set_off(session, host, request, plan, change, contents if ready else None)}


def wait(session: Session, request: Request, contents: Mapping[str, str]) -> Result:
    """Wait a while for the jobs that are in the way, without the lock. Past the deadline, defer."""
    deadline = (store.load(session.machine, store.CHANGE) or {}).get("deadline", 0)
    host = observe_for(session, request)
    plan = plan_host(session, host, request)
    if plan.deferrals and not plan.refusals and (left := deadline - time.time()) > 0:
        jobs = host.busy_reasons()
        wait_for(lambda: session.observe().busy_reasons() != jobs, min(left, _LONGEST_WAIT), interval=min(left, 3))
        return {"waiting": True}
    plan.raise_if_blocked()
    with session.writing():
        return _set_off(session, host, request, plan, _opened(session, host, request, plan), contents)


def before_reboot(session: Session, request: Request) -> Result:
    """Decide from what the host shows now whether to reboot it."""
    with session.writing():
        host = observe_for(session, request)
        staged = Plan(reboots=tuple(each for each in plan_devices(session, host, request).reboots if each.staged))
        session.reboot_required = bool(staged.reboots)
        reboot = bool(staged.reboots) and request.consent.reboot and _clear_for_reboot(session, host, request, staged)
        timeout = request.in_effect(host)["reboot_timeout"]
        return {"reboot": reboot, "reboot_timeout": timeout, "driver_status": host.driver.status}


def after_reboot(session: Session, request: Request) -> Result:
    """Check that the reboot did its work, and bring back what it wiped and the request does not name."""
    removing = bool(request.driver and request.driver.absent)
    if not removing:
        wait_for(lambda: session.observe().driver.status not in ("not_loaded", "unresponsive"), _DRIVER_WAIT, 2)
    if not request.driver:  # The driver module starts Fabric Manager, and waits for it itself.
        wait_for(lambda: not _fabric_is_starting(session.observe()), DEFAULT_FABRIC_TIMEOUT, 2)
    with session.writing():
        host = observe_for(session, request)
        change = store.load(session.machine, store.CHANGE)
        if change and not session.check_mode:
            session.steps.append(Step("reboot", "host", "reboot", "host"))
            if not (host.answers or removing):
                raise GpufleetError(f"After the reboot, the GPUs cannot be used: {host.driver.error}.")
            host = _restore_unnamed(session, host, request, change)
            refuse_second_reboot(host, plan_devices(session, host, request).reboots, change)
            if "run" not in change:  # The gpu_reboot role was used alone, and no later stage would close the record.
                session.machine.remove(store.CHANGE)
        return {"driver_status": host.driver.status}


def verify(session: Session, request: Request) -> Result:
    """Prove that nothing is left to do but a reboot, and that the host is fit for work."""
    with session.writing():
        host = observe_for(session, request)
        change = store.load(session.machine, store.CHANGE)
        if change and not session.check_mode:
            host = _restore_unnamed(session, host, request, change)
        if request.rolling_back and host.answers:
            refresh_handover(session)
        session.results["host"] = summarize(host)
        plan = plan_wanted(session, host, request)
        refuse_second_reboot(host, plan.reboots, change)
        last = change["reboots"][-1] if change and change["reboots"] else {}
        if change and last.get("rollback") == request.rolling_back and last["boot_id"] != host.boot_id:
            # It did its work, so the same change may have a reboot again once it has been undone.
            last["keys"] = []
            _save(session, change)
        session.reboot_required = any(reboot.staged for reboot in plan.reboots)
        left = [f"{step.target}: {step.summary}." for step in plan.steps]
        if not session.reboot_required and (unmet := [*plan.refusals, *plan.deferrals, *left]):
            raise GpufleetError(f"After the change, the host is not as wanted. Still to do: {' '.join(unmet)}")
        excused = session.reboot_required or (request.driver and request.driver.absent)
        if (host.answers or not excused) and (drained_by_us(session.machine) or (change and has_disturbed(change))):
            _gate_on_health(session, host, request)
        return {
            "status": "reboot_required" if session.reboot_required else "changed",
            "msg": f"A reboot is needed for {reasons_of(plan.reboots)}." if session.reboot_required else "",
            "driver_status": host.driver.status,
            "resume": drained_by_us(session.machine) and host.answers,
        }


def finish(session: Session, request: Request) -> Result:
    """Close the record. One that waits for a reboot stays open, so that a run after the reboot verifies the host."""
    with session.writing():
        change = store.load(session.machine, store.CHANGE)
        if change and not session.check_mode:
            if any(each.staged for each in plan_devices(session, observe_for(session, request), request).reboots):
                _save(session, {**change, "sound": True, "failed": False})
            else:
                _close(session, change)
        return {"taken": latest_steps(change)}


def stop(session: Session, run: str | None, *, failed: bool) -> Result:
    """Say what was done. A change that was put off before it disturbed anything leaves no record."""
    with session.writing():
        change = store.load(session.machine, store.CHANGE)
        if change and change.get("run") != run:
            return {"taken": [], "disturbed": False, "unfinished": is_unfinished(change), "drained": False}
        if change and failed:
            change.update(failed=True, sound=False)
            _save(session, change)
        elif change and not (change.get("failed") or has_disturbed(change) or session.check_mode):
            session.machine.remove(store.CHANGE)
        taken = latest_steps(change)
        return {
            "taken": taken,
            "disturbed": disturbs(step["resource"] for step in taken),
            "unfinished": is_unfinished(change),
            "drained": drained_by_us(session.machine),
        }


def _opened(session: Session, host: Host, request: Request, plan: Plan) -> Change:
    machine = session.machine
    locked = store.load_clocks(machine, host.boot_id)
    change = store.load(machine, store.CHANGE)
    if change is None and request.rolling_back and (last := store.load(machine, store.LAST_CHANGE)):
        # A rollback goes on with the change that it undoes, so that a second one does not redo it.
        change = {**last, "reboots": [], "kept_in": None, "keep": {}, "failed": False, "sound": True}
    return updated(change or new_change(host, locked, store.load_saved(machine)), host, request, plan, locked)


def _close(session: Session, change: Change) -> None:
    # A run that only refreshed files must not displace the change that a rollback would undo.
    if has_disturbed(change):
        store.save(session.machine, store.LAST_CHANGE, change)
    session.machine.remove(store.CHANGE)


def _save(session: Session, change: Change) -> None:
    if not session.check_mode:
        store.save(session.machine, store.CHANGE, change)


def _set_off(
    session: Session, host: Host, request: Request, plan: Plan, change: Change, contents: Mapping[str, str] | None
) -> Result:
    """Without `contents` the host is not idle yet, and only the record is written."""
    ready = contents is not None
    _save(session, {**change, "sound": False} if ready else change)
    if contents is not None:
        run_boot_plan(session, plan_runtime(read_boot_files(session.machine), request.digests), contents)
    resources = sorted({step.resource for step in plan.steps})
    return {"ready": ready, "resources": resources, "driver_status": host.driver.status}


def _clear_for_reboot(session: Session, host: Host, request: Request, staged: Plan) -> bool:
    if not request.retry_reboot:
        refuse_second_reboot(host, staged.reboots, store.load(session.machine, store.CHANGE))
    gate = check_reboot(session, host, staged)
    Plan(refusals=gate.refusals).raise_if_blocked()
    if gate.deferrals:
        session.warnings += [f"Not rebooted. {deferral}" for deferral in gate.deferrals]
        return False
    change = _opened(session, host, request, Plan())
    if request.drain and change.get("drains") is False:
        session.warnings.append("Not rebooted: the plan could not foresee it, so the host is not drained. Run again.")
        return False
    this_one = {
        "boot_id": host.boot_id,
        "keys": [reboot.key for reboot in staged.reboots],
        "rollback": request.rolling_back,
    }
    _save(session, {**change, "reboots": [*change["reboots"], this_one]})
    saved = store.load_saved(session.machine)
    if (current := without(saved, change["outdated"])) != saved and not session.check_mode:
        store.save(session.machine, store.STATE, {"gpus": current})
    return True


def _restore_unnamed(session: Session, host: Host, request: Request, change: Change) -> Host:
    """Unset means leave alone, so our reboot must not cost a layout or setting that somebody made by hand."""
    if not (owes_restore(change, host) and host.answers):
        return host
    keep = without(change["keep"], managed_parts(host, request.layout, request.settings))
    # Instances that exist now were made by the host's own means, after the reboot.
    owned = other_mig_owners(session.machine)
    keep = without(keep, {gpu.pci_address: ["mig"] for gpu in host.gpus if owned or gpu.instances})
    try:
        restore(session, keep, request.consent)
        refresh_handover(session)
    except GpufleetError as error:
        # It was not asked for, so no later run could be made to give up on it.
        session.warnings.append(f"The reboot wiped what was set by hand. {error}")
    change.update(keep={}, kept_in=None)
    _save(session, change)
    return observe_for(session, request)


def _fabric_is_starting(host: Host) -> bool:
    return host.answers and host.fabric.manager_version is not None and fabric_problem(host) is not None


def _gate_on_health(session: Session, host: Host, request: Request) -> None:
    findings = check_health(session, host)
    session.results["findings"] = [finding.describe() for finding in findings]
    if failed := [finding for finding in failures(findings) if finding.check not in request.health_ignore]:
        raise GpufleetError(f"The host is not healthy after the change. {explained(failed)}")
