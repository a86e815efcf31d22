"""A host's drift, its health, and the reboot that it is owed. Nothing here writes."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from datetime import date

from .._health.check import check_health
from .._health.model.finding import explained, failures
from .._host import store, systemd
from .._host.kernels import running_release
from .._host.model.driver_support import advisories
from .._host.model.errors import Refused
from .._host.model.host import GPU_OPERATOR, Host
from .._host.model.plan import Plan
from .._host.model.status import Status
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.boot.files import read_boot_files
from .._resources.boot.plan.adoption import as_variables, ecc_changed_at_boot, lost_at_boot
from .._resources.mig.owners import other_mig_owners
from .._resources.reboot.plan import reasons_of
from .._resources.updates.left import plan_left, still_left, unbooted_kernel
from .._resources.updates.owed import owed_reboots
from .._variables import Declared, value_of
from .comparable import summarize_for_peers
from .describing import describe_plan
from .lifecycle.claims import read_claims, word_of
from .lifecycle.hold_file import load_holds, owes_resume
from .lifecycle.holding import hold_step
from .model.claims import Kind, explain
from .protocol import HostPlan
from .request import Request, knowingly_undrained

_NOT_RETURNED = "An earlier run has drained it, and has not resumed it. gpu_setup checks it, and does that."


def audit(session: Session, declared: Declared, tags: Collection[str]) -> HostPlan:
    plan, host = describe_plan(session, knowingly_undrained(declared), tags, Verb.AUDIT)
    if host is None:
        return plan
    if host.gpus:
        _examine(session, host, plan, declared)
    claims, holds, reason = read_claims(session.machine), load_holds(session.machine), value_of(declared, "hold")
    # A sick host is left to whoever has held it. Any other is the audit's to report.
    is_attended = bool(holds.only({Kind.HOLD})) and not word_of(declared).releases
    if holds and (is_attended or plan["status"] is not Status.UNHEALTHY):
        plan["status"] = Status.HELD
    elif reason and host.gpus:
        plan["steps"].insert(0, hold_step(reason).describe())
        if plan["status"] in (Status.OK, Status.REBOOT_REQUIRED):
            plan["status"] = Status.WOULD_CHANGE
    why_out = explain(claims) or _NOT_RETURNED * owes_resume(session.machine)
    plan.update({"msg": f"{why_out} {plan['msg']}".strip(), "case": holds.case})
    return plan


def _examine(session: Session, host: Host, plan: HostPlan, declared: Declared) -> None:
    if host.driver.loaded:
        session.warnings += advisories(host.driver.loaded, host.device_ids, date.today())
    ignored, findings = value_of(declared, "health_ignore") or (), check_health(session, host)
    plan["findings"] = [finding.describe() for finding in findings]
    plan["host"] = summarize_for_peers(session, host, declared)
    _look_for_handwork(session, host, plan, declared)
    session.warnings += _unpatched(session, declared)
    if value_of(declared, "ecc_enabled") is None:
        session.warnings += ecc_changed_at_boot(host)
    if failed := failures(findings, ignored):
        plan.update({"status": Status.UNHEALTHY, "msg": explained(failed)})
    elif plan["status"] is Status.DEFERRED:  # Drift that a job is in the way of is still only drift.
        plan["status"] = Status.WOULD_CHANGE
    if owed := owed_reboots(session.machine, host):
        said = f"A reboot is owed for {reasons_of(owed)}. gpu_maintain makes it."
        plan.update({"reboot_required": True, "owes_reboot": True})
        if plan["status"] is Status.OK:
            plan.update({"status": Status.REBOOT_REQUIRED, "msg": said})
        else:
            session.warnings.append(said)


def _unpatched(session: Session, declared: Declared) -> list[str]:
    """It asks no repository, so it knows only what the last maintenance has left out."""
    machine, named = session.machine, value_of(declared, "maintain_kernel")
    if named is None:
        kernel = unbooted_kernel(machine)
    else:
        running = running_release(machine)
        kernel = f"The host runs kernel {running}, and gpu_maintain_kernel is {named}." * (running != named)
    try:
        left = plan_left(still_left(machine))
    except Refused as refusal:
        left = Plan(warnings=(str(refusal),))
    return [
        *filter(None, [kernel]),
        *(f"From the last maintenance: {each}" for each in left.shortfalls + left.warnings),
    ]


def _look_for_handwork(session: Session, host: Host, plan: HostPlan, declared: Declared) -> None:
    machine, is_handed_over = session.machine, value_of(declared, "mig_ignore_gpu_operator")
    with contextlib.suppress(Refused):  # The plan names a damaged file.
        files, locked = read_boot_files(machine), store.load_clocks(machine, host.boot_id)
        restored = files.saved if files.unit_enabled or not files.has_systemd else {}
        owns_mig = not other_mig_owners(machine, ignore_gpu_operator=is_handed_over)
        has_daemon = systemd.is_enabled(machine, "nvidia-persistenced") or host.driver.source == GPU_OPERATOR
        session.warnings += lost_at_boot(host, restored, locked, has_daemon=has_daemon, owns_mig=owns_mig)
        if "export_dir" in declared:
            plan["export"], left_out = as_variables(host, locked, owns_mig=owns_mig)
            if is_handed_over and "gpu_mig_layout" in plan["export"]:
                plan["export"]["gpu_mig_ignore_gpu_operator"] = True
            for resource in Request({}).resources:
                plan["export"].update(resource.export(session, host))
            session.warnings += left_out
