"""What surrounds the reboot of a change, in a turn and in the gpu_reboot role."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterator
from typing import Any

from .._health.model.finding import explained
from .._host import gpu_operator, store, systemd
from .._host.driver_state import read_driver
from .._host.machine import wait_for
from .._host.model.advice import DRIVER_POD
from .._host.model.errors import Deferred, GpufleetError, Refused
from .._host.model.host import GPU_OPERATOR, Host
from .._host.model.plan import Plan
from .._host.model.presence import require_expected_gpus
from .._host.model.runtime import UNIT
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.driver.model.wanted import DEFAULT_FABRIC_TIMEOUT
from .._resources.driver.plan.fabric import fabric_problem
from .._resources.driver.system.package_cache import find_cached
from .._resources.reboot.plan import refuse_second_reboot
from .._resources.reboot.resource import Reboot
from .change.previous_driver import is_unusable, put_driver_back
from .change.previous_kernel import offer_way_back
from .journal import Journal
from .lifecycle.gate import Act, own_run
from .lifecycle.look import NEEDS_LOOK, OF_A_REBOOT, SchedulerLook
from .lifecycle.passing import pass_gate, require_claims_allow
from .lost_modules import CHECK, bring_back, findings_of_loss
from .model.record import ChangeRecord
from .request import Request
from .restoring import restore_saved_gpus

_DRIVER_WAIT = 120
_RESTORE_WAIT = 330
_IN_A_TURN = (
    "The gpu_reboot role cannot reboot a host from gpu_tasks_before or gpu_tasks_after, since it would take the host "
    "from its turn. Declare the change to the playbook, which then makes the one reboot."
)


def staged_reboots(session: Session, host: Host, request: Request) -> Plan:
    """What the host is seen to wait for."""
    earlier = request.resources[: request.resources.index(request.resource(Reboot))]
    plans = [each.plan(session, host, Plan()) for each in earlier if each.is_chosen(request.verb, request.tags, Plan())]
    return Plan(reboots=tuple(each for plan in plans for each in plan.reboots if each.staged))


def order_reboot(session: Session, journal: Journal, host: Host, request: Request, staged: Plan, plan: Plan) -> None:
    saved = store.load(session.machine, store.STATE)
    journal.note(host, request, {})
    journal.note_reboot(host, staged, request.verb)
    try:
        request.resource(Reboot).apply(session, host, plan)
    except GpufleetError:
        journal.change = journal.change.reboot_called_off()
        if saved:
            store.save(session.machine, store.STATE, saved)
        raise
    journal.change = journal.change.reboot_ordered(time.time())
    journal.save()


def operators_patience(request: Request) -> float:
    """How long the GPU Operator's driver may take, once the host is back."""
    return request.reboot_timeout or gpu_operator.START_SECONDS


def lacks_operators_driver(session: Session, change: ChangeRecord) -> bool:
    """Just after a boot, only the record may tell that the GPU Operator is to bring one."""
    if change.before.get("driver", {}).get("source") != GPU_OPERATOR:
        return False
    return not session.observe().answers


def await_boot(session: Session, request: Request) -> None:
    """SSH is up before the GPUs are. The boot restore needs the lock, so this goes without."""
    if not request.driver.absent:
        wait_for(lambda: not _driver_may_come(session), _DRIVER_WAIT, 2)
    # Otherwise the driver's own steps start Fabric Manager, and wait for it.
    if not request.driver.wanted or read_driver(session.machine).is_foreign:
        wait_for(lambda: not _fabric_is_starting(session.observe()), DEFAULT_FABRIC_TIMEOUT, 2)
    wait_for(lambda: not systemd.has_job(session.machine, UNIT), _RESTORE_WAIT)
    if session.machine.exists(gpu_operator.READY):
        wait_for(lambda: not systemd.is_active(session.machine, gpu_operator.LATE_RESTORE), _RESTORE_WAIT)


def require_gpus(host: Host, request: Request) -> None:
    if not (host.answers or request.driver.absent):
        advice = f" Read the log of {DRIVER_POD}." * (host.driver.source == GPU_OPERATOR)
        raise GpufleetError(f"After the reboot, the GPUs cannot be used: {host.driver.error}.{advice}")


def reboot_alone(session: Session, request: Request, run: str, look: SchedulerLook | None) -> dict[str, Any]:
    """For the gpu_reboot role, which calls it before the reboot and again after it."""
    if (journal := Journal(session, request.declared, run)).has_rebooted:
        wait_for(lambda: not lacks_operators_driver(session, journal.change), operators_patience(request), 2)
        await_boot(session, request)
    with session.writing():
        journal, host = Journal(session, request.declared, run), session.observe()
        reply = {"next": "reboot", "boot_id": host.boot_id, "in_effect": request.in_effect(host)}
        if journal.is_going_down(host.boot_id):
            return reply
        if journal.has_rebooted:
            said, journal.change = _go_back(session, host, request, journal.change)
            if said:
                _leave(session, journal)
                raise GpufleetError(f"After the reboot, the GPUs cannot be used: {host.driver.error}. {said}")
            with _offering_way_back(session, journal):
                require_gpus(host, request)
                host = restore_saved_gpus(session, journal, host, request)
                _require_modules(session, journal.change, request)
            refuse_second_reboot(staged_reboots(session, host, request).reboots, journal.change.rebooted_for(host))
            _leave(session, journal)
            return {"rebooted": True, "warnings": journal.run_notes.warnings}
        require_expected_gpus(host)
        staged = staged_reboots(session, host, request)
        if not request.retries_reboot:
            refuse_second_reboot(staged.reboots, journal.change.rebooted_for(host))
        plan = request.resource(Reboot).plan(session, host, staged)
        Plan(refusals=plan.refusals).raise_if_blocked()
        if not plan.steps:
            return {"rebooted": False}
        require_claims_allow(session, Verb.ALONE, Act(plan))
        if journal.change.run and journal.change.run == own_run():
            raise Refused(_IN_A_TURN)
        try:
            pass_gate(session, Verb.ALONE, request.declared, Act(plan), look, OF_A_REBOOT)
        except GpufleetError as error:
            if session.results.get(NEEDS_LOOK):
                raise
            return _not_rebooted(session, journal, host, request, error)
        try:
            plan.raise_if_blocked()
            if session.check_mode:
                return {"rebooted": True}
            journal.borrow(host, request)
            order_reboot(session, journal, host, request, staged, plan)
        except Deferred as error:
            return _not_rebooted(session, journal, host, request, error)
        return reply


def _require_modules(session: Session, change: ChangeRecord, request: Request) -> None:
    bring_back(session, change)
    if CHECK not in request.health_ignore and (lost := findings_of_loss(session.machine, change)):
        raise GpufleetError(explained(lost))


@contextlib.contextmanager
def _offering_way_back(session: Session, journal: Journal) -> Iterator[None]:
    try:
        yield
    except GpufleetError as error:
        said, journal.change = offer_way_back(session, journal.change)
        if not said:
            raise
        journal.save()
        raise GpufleetError(f"{error} {said}") from error


def _not_rebooted(
    session: Session, journal: Journal, host: Host, request: Request, error: GpufleetError
) -> dict[str, Any]:
    """A driver that the reboot was to load must not be left in the way of the node's work. Only a job is no failure."""
    _leave(session, journal)
    now = ChangeRecord(before={**request.driver.snapshot(session, host), "gpus": {}, "boot": {}})
    said = "" if session.check_mode else _go_back(session, session.observe(), request, now)[0]
    result, why = {"rebooted": False, "changed": bool(said)}, f"Not rebooted. {error} {said}".strip()
    if isinstance(error, Deferred):
        return {**result, "warnings": [why]}
    return {**result, "failed": True, "status": error.status, "msg": why}


def _go_back(session: Session, host: Host, request: Request, change: ChangeRecord) -> tuple[str, ChangeRecord]:
    """The driver module keeps no record. That it has kept a driver's packages shows that it has replaced them."""
    version = change.before["driver"]["version"]
    if (
        is_unusable(host)
        and host.driver.library not in (None, version)
        and find_cached(session.machine, version, None, None)
    ):
        return put_driver_back(session, host, request.declared, change)
    return "", change


def _leave(session: Session, journal: Journal) -> None:
    if journal.run_notes.alone:
        session.machine.remove(store.CHANGE)
    elif journal.is_ours:
        journal.save()


def _driver_may_come(session: Session) -> bool:
    booting, status = systemd.is_booting(session.machine), session.observe().driver.status
    return status == "unresponsive" or (status == "not_loaded" and booting)


def _fabric_is_starting(host: Host) -> bool:
    return host.answers and host.fabric.manager_version is not None and fabric_problem(host) is not None
