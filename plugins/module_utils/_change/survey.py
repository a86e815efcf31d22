"""The plan for a whole host."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from .._drain.system.record import drained_by_us
from .._host import store
from .._host.machine import Machine
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import Plan, Reboot, Step
from .._host.model.platforms import as_declared
from .._host.model.summary import summarize
from .._host.model.values import switch
from .._host.plan.targets import require_driver
from .._host.session import Session
from .._resources.boot.files import read_boot_files
from .._resources.boot.plan.steps import plan_boot, plan_runtime
from .._resources.driver.survey import next_boot_problems, plan_driver
from .._resources.ecc.plan import plan_ecc
from .._resources.mig.plan.steps import plan_mig
from .._resources.mig.survey import check_mig_owners
from .._resources.settings.plan import plan_settings
from .._resources.workloads.survey.handover import plan_handover
from .model import Request, parse_request
from .plan.reboot import plan_reboot, reasons_of, refuse_second_reboot
from .plan.record import disturbs, has_disturbed, is_unfinished, rollback_options
from .platform import plan_platform

# The order in which a run takes them.
_ORDER = (
    *("drain", "ecc", "driver", "reboot", "mig", "settings"),
    *("environment", "containers", "cdi", "slurm", "boot_restore", "verify"),
)


def request_for(machine: Machine, options: Mapping[str, Any]) -> Request:
    if not switch(options.get("rollback"), "rollback"):
        return parse_request(options)
    earlier = earlier_state(machine)
    driver = {**(options.get("driver") or {}), **earlier["driver"]}
    return parse_request({**options, **earlier, "driver": driver, "handover": None})


def earlier_state(machine: Machine) -> dict[str, Any]:
    return rollback_options(store.load(machine, store.CHANGE) or store.load(machine, store.LAST_CHANGE))


def observe_for(session: Session, request: Request) -> Host:
    return as_declared(session.observe(), request.platform, request.instance_type, request.private_ip)


def describe_plan(session: Session, options: Mapping[str, Any]) -> dict[str, object]:
    """What `plan_info` returns. Whatever stops the plan is a status, not an error."""
    plan = Plan()
    result: dict[str, object] = {}
    unfinished = False
    try:
        unfinished = is_unfinished(store.load(session.machine, store.CHANGE))
        request = request_for(session.machine, options)
        host = observe_for(session, request)
        result.update(host=summarize(host), in_effect=request.in_effect(host))
        plan = plan_host(session, host, request)
        status, why = _status(host, plan, request)
    except GpufleetError as error:
        status, why = error.status, str(error)
    session.warnings += plan.warnings
    return {
        **result,
        "status": status,
        "msg": why,
        "rollout": _place_in_rollout(status, plan, unfinished),
        "steps": [step.describe() for step in plan.steps],
        "differences": [asdict(difference) for difference in plan.differences],
        "reboot_required": bool(plan.reboots),
        "provisional": plan.provisional,
    }


def plan_host(session: Session, host: Host, request: Request) -> Plan:
    """All that a run would do, in its order."""
    plan = plan_platform(session, host, request)
    machine = session.machine
    change = store.load(machine, store.CHANGE)
    if not (host.gpus or plan.refusals) and is_unfinished(change):
        raise GpufleetError("An earlier run failed on this host, and now it shows no NVIDIA GPU.")
    if plan.refusals or not host.gpus:
        return plan
    plan += plan_wanted(session, host, request)
    if not request.retry_reboot:
        refuse_second_reboot(host, plan.reboots, change)
    if plan.reboots and request.consent.reboot:
        plan += check_reboot(session, host, plan)
    if plan.reboots and not (plan.steps or is_unfinished(change)):
        return plan
    if change or drained_by_us(machine):
        plan += Plan((Step("verify", "host", "verify the change that an earlier run began, and resume the host"),))
    gated = is_gated(request, plan, change)
    if gated and (busy := host.busy_reasons()):
        plan += Plan(deferrals=(f"The benchmark gate needs idle GPUs, and {'; '.join(busy)}.",))
    if request.drain and (gated or _needs_idle(plan)):
        plan += Plan((Step("drain", "host", f"drain ({request.drain.method}), and resume after the health check"),))
    if plan.steps:
        # The change ends by replacing or removing these, so one that is not understood must stop it now.
        for record in (store.LAST_CHANGE, store.DRAIN):
            store.load(machine, record)
        plan += plan_runtime(read_boot_files(machine), request.digests)
    return replace(plan, steps=tuple(sorted(_once_each(plan.steps), key=_position)))


def plan_wanted(session: Session, host: Host, request: Request) -> Plan:
    """What differs from the request, with no regard to rebooting or to an earlier change."""
    machine = session.machine
    plan = plan_devices(session, host, request)
    if plan.refusals or _must_wait(host, request, plan) or (request.driver and request.driver.absent):
        return plan
    changing = bool(plan.reboots) and request.consent.reboot
    changing |= any(step.resource in ("driver", "mig") for step in plan.steps)
    plan += plan_handover(session, host, request.handover, request.consent, changing)
    locked, files = store.load_clocks(machine, host.boot_id), read_boot_files(machine)
    return plan + plan_boot(host, request.layout, request.settings, locked, files, request.digests, foresee=True)


def plan_devices(session: Session, host: Host, request: Request) -> Plan:
    """The driver, ECC, MIG and settings."""
    machine = session.machine
    plan = plan_driver(session, host, request.driver, request.consent) if request.driver else Plan()
    if not request.configures_gpus or (plan.refusals and not host.answers):
        return plan
    if request.driver and request.driver.absent:
        raise Refused("gpu_driver_state is absent, and ECC, MIG and settings need a driver. Unset one or the other.")
    if host.driver.awaits_reboot and not (plan.steps or plan.reboots):
        plan += Plan(reboots=(Reboot(f"driver {host.driver.on_disk}", f"driver {host.driver.on_disk}", staged=True),))
    if not (plan.steps or plan.reboots):
        require_driver(host)
    if _must_wait(host, request, plan):
        return plan
    if request.ecc_enabled is not None:
        plan += plan_ecc(host, request.ecc_enabled, request.ecc_gpus)
    plan += check_mig_owners(machine, host, request.layout, request.ignore_gpu_operator)
    plan += plan_mig(host, request.layout, request.consent)
    return plan + plan_settings(host, request.settings, store.load_clocks(machine, host.boot_id))


def check_reboot(session: Session, host: Host, plan: Plan) -> Plan:
    """The reboot that a plan needs, and what stands in its way. A new driver is checked when it is installed."""
    new_driver = any(step.resource == "driver" for step in plan.steps)
    return plan_reboot(host, plan.reboots) + Plan(refusals=() if new_driver else next_boot_problems(session, host))


def is_gated(request: Request, plan: Plan, change: Mapping[str, Any] | None) -> bool:
    """Whether the benchmark is to judge this change, which an earlier run may have made."""
    changes = disturbs(step.resource for step in plan.steps) or (change is not None and has_disturbed(change))
    return request.benchmark_gate and changes and not request.rolling_back


def _needs_idle(plan: Plan) -> bool:
    """Staging ECC disturbs nobody. The reboot for it does, and is a step of its own."""
    return any(step.interrupts != "nothing" and step.resource != "ecc" for step in plan.steps)


def _must_wait(host: Host, request: Request, plan: Plan) -> bool:
    """Nothing can be seen or done before a reboot, and this run may not make it."""
    return not host.answers and bool(plan.reboots) and not (plan.steps or request.consent.reboot)


def _status(host: Host, plan: Plan, request: Request) -> tuple[str, str]:
    if plan.refusals:
        return "refused", " ".join(plan.refusals)
    if not host.gpus:
        return "skipped", "No NVIDIA GPU."
    if plan.deferrals and not request.busy_timeout:
        return "deferred", " ".join(plan.deferrals)
    notes = [*plan.deferrals, f"It is waited for, up to {request.busy_timeout} s."] if plan.deferrals else []
    if plan.reboots and not request.consent.reboot:
        notes.append(f"A reboot is needed for {reasons_of(plan.reboots)}.")
    return "would_change" if plan.steps else "reboot_required" if plan.reboots else "ok", " ".join(notes)


def _place_in_rollout(status: str, plan: Plan, unfinished: bool) -> str:
    if status != "would_change":
        return "blocks" if unfinished else "none"
    # The canary must be a host that has the riskiest change to make.
    return "first" if unfinished else "early" if any(step.interrupts == "host" for step in plan.steps) else "queued"


def _once_each(steps: tuple[Step, ...]) -> list[Step]:
    return list({(step.resource, step.target, step.summary): step for step in steps}.values())


def _position(step: Step) -> int:
    return _ORDER.index(step.resource if step.resource in _ORDER else "driver")
