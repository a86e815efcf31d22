"""A host's drift, its health, and the reboot that it is owed. Nothing here writes."""

from __future__ import annotations

from collections.abc import Collection
from datetime import date
from typing import Any

from .._drain.system.hold import load_hold
from .._health.check import check_health
from .._health.model.finding import explained, failures
from .._health.plan.rdma import compute_ports, describe_ports
from .._health.system.rdma import read_rdma
from .._host.session import Session
from .._resources.driver.model.support import advisories
from .._resources.reboot.plan import reasons_of
from .._resources.updates.owed import owed_reboots
from .._variables import Declared, value_of
from .holding import hold_step
from .request import knowingly_undrained
from .survey import describe_plan


def audit(session: Session, declared: Declared, tags: Collection[str]) -> dict[str, Any]:
    plan, host = describe_plan(session, knowingly_undrained(declared), tags, rollback=False, audit=True)
    if host is None:
        return plan
    hold, reason = load_hold(session.machine), value_of(declared, "hold")
    if host.gpus:
        if host.driver.loaded:
            session.warnings += advisories(host.driver.loaded, host.device_ids, date.today())
        findings = check_health(session, host)
        plan["findings"] = [finding.describe() for finding in findings]
        plan["host"]["rdma"] = describe_ports(compute_ports(read_rdma(session.machine, host)))
        if failed := failures(findings):
            plan.update(status="unhealthy", msg=explained(failed))
        elif plan["status"] == "deferred":  # Drift that a job is in the way of is still only drift.
            plan.update(status="would_change")
        if owed := owed_reboots(session.machine, host):
            said = f"A reboot is owed for {reasons_of(owed)}. gpu_maintain.yml makes it."
            plan["reboot_required"] = True
            if plan["status"] == "ok":
                plan.update(status="reboot_required", msg=said)
            else:
                session.warnings.append(said)
    if hold:
        plan.update(status="held", msg=f"{hold.sentence} {plan['msg']}".strip(), case=hold.case)
    elif reason and host.gpus:
        plan["steps"].insert(0, hold_step(reason).describe())
        plan["status"] = "would_change" if plan["status"] in ("ok", "reboot_required") else plan["status"]
    return plan
