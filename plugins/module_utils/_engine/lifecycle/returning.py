"""The gate for the return, around the stages of a resume. A turn and the gpu_drain role both come through here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from ..._drain.model.node import REASON
from ..._drain.model.wanted import parse_drain
from ..._drain.progress import DrainProgress
from ..._drain.stages import take_stage
from ..._drain.system.record import load_record, matching_record, save_record
from ..._health.model.finding import Finding, explained
from ..._host import gpu_operator, store
from ..._host.machine import Machine, wait_for
from ..._host.model.errors import Deferred, GpufleetError
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import Declared, prefixed, value_of
from ..journal import Journal
from ..model.claims import NO_WORD, Claim, explain, is_unattended, kinds_among
from ..model.gates import may_return
from ..model.record import ChangeRecord
from ..rebooting import await_boot
from ..records import load_change
from ..request import Request, busy_timeout
from .claims import read_claims, settle_holds
from .gate import NOTHING
from .hold_file import load_holds
from .look import LOOKED_AT
from .passing import require_claims_allow, take_look_stage

# In a reply that has found the host sick: the label under which its scheduler is to keep it out.
KEEP_OUT = "keep_out"


def take_drain_stage(
    session: Session, declared: Declared, *, stage: str, state: str, progress: Mapping[str, Any], **details: Any
) -> dict[str, Any]:
    """A claim may come at any time, so they are read before the scheduler resumes the node, and again afterwards."""
    options, run, machine = prefixed(declared, "drain_"), details.get("run"), session.machine

    def take() -> dict[str, Any]:
        seconds = busy_timeout(declared, drains=True)
        return take_stage(session, options, seconds, stage=stage, state=state, progress=progress, **details)

    if state == LOOKED_AT:
        name = details["inventory_name"]
        return take_look_stage(session, options, stage=stage, inventory_name=name, progress=progress)
    made = DrainProgress(**progress)
    try:
        if state != "resumed" or not _is_on_host(stage, options) or not machine.exists(store.DRAIN):
            return take()
        if stage == "recall" and not run and not session.check_mode:
            _await_boot(session)
        with session.writing():
            record = matching_record(machine, parse_drain(options))
            claims = read_claims(machine, but_of=run) if run else _beside_operators_drain(machine)
            if record and stage == "recall" and not run:
                _require_no_other_run(session)
                if failed := () if claims else _judge(session, declared):
                    _end_operators_drain(session, made)
                    return _as_sick(session, made, failed)
            if not record or may_return(kinds_among(claims), is_fit=True):
                return take()
            if not run:
                _end_operators_drain(session, made)
    except GpufleetError as error:
        return {**_as_reply(made), "failed": True, "status": error.status, "msg": str(error)}
    made.next, made.waiting_for, made.msg = None, [], f"The host is not resumed. {explain(claims)}"
    if stage != "forget" and not run and is_unattended(kinds_among(claims)):
        return {**_as_reply(made), "failed": True, "status": Status.FAILED}
    session.warnings.append(made.msg)
    if stage == "forget":
        holds = load_holds(machine)
        made.next, made.hold = "drain", holds.label if holds else REASON
    return _as_reply(made)


def _is_on_host(stage: str, options: Mapping[str, Any]) -> bool:
    """And as root, so that it can take the lock."""
    wanted = parse_drain(options)
    return stage in ("recall", "forget") or bool(stage == "resume" and wanted and wanted.has_hosts_lock)


def _beside_operators_drain(machine: Machine) -> tuple[Claim, ...]:
    """With a change that waits for the node's jobs, since the one drain serves it too."""
    change = load_change(machine)
    work = change.claim_on_node(is_drained=True) if change else None
    return (*(hold.claim for hold in load_holds(machine)), *([work] if work else ()))


def _require_no_other_run(session: Session) -> None:
    require_claims_allow(session, Verb.RESUME, NOTHING)
    if Journal(session, {}, "").is_going_down(session.machine.boot_id()):
        raise Deferred("The host is not resumed, since it is about to reboot. Run again once it is back.")


def _await_boot(session: Session) -> None:
    """The operator's work may have ended in a reboot, and SSH is up before the GPUs are."""
    machine = session.machine
    wait_for(lambda: not session.observe().driver.is_starting, gpu_operator.START_SECONDS, 2)
    if machine.exists(gpu_operator.READY) or machine.has_just_booted():
        await_boot(session, Request({}))


def _judge(session: Session, declared: Declared) -> tuple[Finding, ...]:
    """Nobody knows what the operator's work did, so the host is always judged. Returns the checks that fail."""
    from ..proof import failed_checks

    machine, host = session.machine, session.observe()
    ignored = value_of(declared, "health_ignore") or ()
    failed = failed_checks(session, host, ignored, load_change(machine) or ChangeRecord())
    if failed and not session.check_mode:
        settle_holds(machine, Verb.RESUME, NO_WORD, host, failed)
    return failed


def _end_operators_drain(session: Session, made: DrainProgress) -> None:
    """The drain stays, for the claims that are left. The end of the last one returns the node."""
    if record := load_record(session.machine):
        made.node = record.node
        if record.is_operators:
            made.add_step(f"end the role's claim on {record.node}, which stays drained")
        if record.is_operators and not session.check_mode:
            save_record(session.machine, replace(record, is_operators=False))


def _as_sick(session: Session, made: DrainProgress, failed: Sequence[Finding]) -> dict[str, Any]:
    holds = load_holds(session.machine)
    why = f"The host is not resumed, since it is not healthy. {explained(failed)}"
    why += " It stays out until gpu_repair or gpu_hold: false releases it."
    failure = {"failed": True, "status": Status.FAILED, "msg": why, "findings": session.results["findings"]}
    return {**_as_reply(made), **failure, KEEP_OUT: holds.label if holds else None}


def _as_reply(made: DrainProgress) -> dict[str, Any]:
    shown = {name: getattr(made, name) for name in ("msg", "node", "drained_by", "steps")}
    return {"changed": bool(made.steps), **shown, "progress": asdict(made)}
