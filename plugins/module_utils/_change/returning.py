"""The gate for the return, around the stages of a resume. A turn and the gpu_drain role both come through here."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from .._drain.model.node import REASON
from .._drain.model.wanted import parse_drain
from .._drain.progress import Progress
from .._drain.stages import take_stage
from .._drain.system.hold import load_holds
from .._drain.system.record import load_record, matching_record, save_record
from .._host.model.claims import Claim, Kind, explain, kinds_among
from .._host.model.errors import GpufleetError
from .._host.model.gates import may_return
from .._host.model.verb import Verb
from .._host.session import Session
from .._variables import Declared, prefixed, value_of
from .claims import read_claims, settle_holds, word_of
from .gate import Gate
from .plan.record import ChangeRecord
from .records import load_change
from .request import busy_timeout


def take_drain_stage(
    session: Session, declared: Declared, *, stage: str, state: str, progress: Mapping[str, Any], **details: Any
) -> dict[str, Any]:
    """A claim may come at any time, so they are read before the scheduler resumes the node, and again afterwards."""
    options, run = prefixed(declared, "drain_"), details.get("run")

    def take() -> dict[str, Any]:
        seconds = busy_timeout(declared, drains=True)
        return take_stage(session, options, seconds, stage=stage, state=state, progress=progress, **details)

    if state != "resumed" or stage not in ("recall", "forget"):
        return take()
    made = Progress(**progress)
    try:
        with session.writing():
            if stage == "recall" and not run and matching_record(session.machine, parse_drain(options)):
                claims = _end_operators_drain(session, declared)
            else:
                claims = tuple(each for each in read_claims(session.machine, but_of=run) if not _is_ending(each, run))
            if may_return(kinds_among(claims), is_fit=True) or not load_record(session.machine):
                return take()
    except GpufleetError as error:
        return {**_as_reply(made), "failed": True, "status": error.status, "msg": str(error)}
    made.next, made.msg = None, f"The host is not resumed. {explain(claims)}"
    session.warnings.append(made.msg)
    if stage == "forget":
        holds = load_holds(session.machine)
        made.next, made.hold = "drain", holds.label if holds else REASON
    return _as_reply(made)


def _is_ending(claim: Claim, run: str | None) -> bool:
    """In check mode, the role's own drain is still on record."""
    return claim.kind is Kind.OPERATORS_DRAIN and not run


def _end_operators_drain(session: Session, declared: Declared) -> tuple[Claim, ...]:
    """Returns the claims that are left. Nobody knows what the operator's work did, so the host is always judged."""
    from .._health.model.finding import Finding, explained
    from .proof import failed_checks

    machine = session.machine
    Gate(machine, Verb.RESUME, declared).require_open()
    left = tuple(each for each in read_claims(machine) if not _is_ending(each, None))
    host = session.observe()
    failed: tuple[Finding, ...] = ()
    if not left and (host.gpus or session.expected_gpus):
        ignored = value_of(declared, "health_ignore") or ()
        failed = failed_checks(session, host, ignored, load_change(machine) or ChangeRecord())
    if not session.check_mode:
        if failed:
            settle_holds(machine, Verb.RESUME, word_of(declared), host, failed)
        if (left or failed) and (record := load_record(machine)):
            save_record(machine, replace(record, kept=False))
    if failed:
        raise GpufleetError(
            f"The host is not resumed, since it is not healthy. {explained(failed)} {load_holds(machine)}"
        )
    return left


def _as_reply(made: Progress) -> dict[str, Any]:
    shown = {name: getattr(made, name) for name in ("msg", "node", "drained_by", "steps")}
    return {"changed": bool(made.steps), **shown, "progress": asdict(made)}
