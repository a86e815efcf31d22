"""Takes one stage of draining or resuming. The record is on the host, and the scheduler may answer only elsewhere."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .._host import store
from .._host.model.errors import GpufleetError, Refused
from .._host.session import Session
from . import on_host
from .at_scheduler import Conversation
from .model.wanted import ON_HOST, parse_drain
from .progress import DrainProgress


def take_stage(
    session: Session,
    options: Mapping[str, Any],
    busy_timeout: int,
    *,
    stage: str,
    state: str,
    inventory_name: str,
    progress: Mapping[str, Any],
    run: str | None = None,
) -> dict[str, Any]:
    """`run` names the run whose turn this is. Without one, the drain is the operator's own, and no turn ends it."""
    made = DrainProgress(**progress)
    made.next = None
    failure, for_playbook = {}, bool(run or made.hold)
    try:
        wanted = parse_drain(options)
        if stage == "recall":
            if run:
                store.require_run(session.machine, run)
            on_host.recall(session, wanted, made, state, inventory_name, for_playbook=for_playbook)
        elif wanted is None:
            raise Refused("gpu_drain_method is not set.")
        elif stage in ON_HOST:
            with session.writing():
                if run:
                    store.require_run(session.machine, run)
                if stage == "record":
                    on_host.record(session, wanted, made, for_playbook=for_playbook)
                else:
                    on_host.forget(session, made)
        else:
            getattr(Conversation(session, wanted, made, busy_timeout), stage)()
    except GpufleetError as error:
        failure = {"failed": True, "msg": str(error), "status": error.status}
    shown = {name: getattr(made, name) for name in ("msg", "node", "drained_by", "steps")}
    return {"changed": bool(made.steps) or stage == "record", **shown, "progress": asdict(made), **failure}
