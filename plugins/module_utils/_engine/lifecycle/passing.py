"""The gate for an act, as a module, a role or an acceptance passes it. None of them drains the node."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from ..._drain.system.daemons import running_scheduler
from ..._drain.system.record import load_record
from ..._host.model.errors import Deferred
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import Declared
from ..model.gates import Obstacle
from ..records import load_change
from .gate import OTHER_RUN, Act, Gate, own_run
from .look import NEEDS_LOOK, NOT_ASKED, SchedulerLook, Wording

_IF_CUT_OFF = "If it was cut off, run its playbook again."


def require_claims_allow(session: Session, verb: Verb, act: Act) -> None:
    """Only the host's claims, and other runs."""
    gate = Gate(session.machine, verb, {}, own_run(), is_clear=True)
    act = replace(act, plan=replace(act.plan, deferrals=()))
    if (obstacle := gate.obstacle(act)) is Obstacle.OTHER_RUN:
        raise Deferred(f"{OTHER_RUN} {_IF_CUT_OFF}")
    if obstacle:
        raise gate.error(obstacle, act)


def pass_gate(
    session: Session, verb: Verb, declared: Declared, act: Act, look: SchedulerLook | None, wording: Wording
) -> None:
    """`look` is the controller's. Without one, a refusal for the lack of it is marked. Busy GPUs are the caller's."""
    require_claims_allow(session, verb, act)
    gate = Gate(session.machine, verb, declared, own_run(), is_clear=bool(look and look.is_clear))
    obstacle = gate.obstacle(act)
    if obstacle is Obstacle.NO_DRAIN_METHOD:
        look = _look_from_host(session, gate.run)
        obstacle = replace(gate, is_clear=look.is_clear).obstacle(act)
    if obstacle not in (None, Obstacle.BUSY):
        session.results.update({} if look else {NEEDS_LOOK: True})
        raise (look or NOT_ASKED).objection(wording)


def require_no_slurm_job(session: Session) -> None:
    """For a benchmark, which may run on a node in service. A job may have GPUs that it has not opened yet."""
    is_slurms = (running_scheduler(session.machine) or ("", ""))[1] == "slurmd"
    if is_slurms and (jobs := _look_from_host(session, None).jobs):
        raise Deferred(f"The benchmark needs an idle node, and Slurm has {', '.join(jobs[:5])} on it.")


def take_look_stage(
    session: Session, options: Mapping[str, Any], *, stage: str, inventory_name: str, progress: Mapping[str, Any]
) -> dict[str, Any]:
    """`options` are the gpu_drain_* variables."""
    from ..._drain.stages import take_stage

    # As for a hold, nothing is asked of the GPUs, and the drain on record does not become the operator's.
    given = {**progress, "hold": "look"}
    with _only_reading(session):
        reply = take_stage(
            session, options, 0, stage=stage, state="drained", inventory_name=inventory_name, progress=given
        )
    reply["progress"]["next"] = "confirm" if stage == "recall" else None
    return reply


def _look_from_host(session: Session, run: str | None) -> SchedulerLook:
    """With no drain method, only Slurm can be asked. Otherwise a turn's drain counts for its own operator's tasks."""
    title, process = running_scheduler(session.machine) or ("A scheduler", "its agent")
    look = SchedulerLook(problem=f"{title} runs on this host ({process}).")
    if process == "slurmd":
        slurm = {"method": "slurm"}
        reply = take_look_stage(session, slurm, stage="recall", inventory_name="", progress={})
        if not reply.get("failed"):
            reply = take_look_stage(session, slurm, stage="confirm", inventory_name="", progress=reply["progress"])
        if not (answer := SchedulerLook.of(reply)).problem:
            return answer
        look = SchedulerLook(problem=f"{look.problem} It cannot be asked from here: {answer.problem}")
    change = load_change(session.machine)
    is_own = run and change and change.run == run and load_record(session.machine)
    return SchedulerLook(is_drained=True) if is_own else look


@contextlib.contextmanager
def _only_reading(session: Session) -> Iterator[None]:
    check_mode, session.check_mode = session.check_mode, True
    try:
        yield
    finally:
        session.check_mode = check_mode
