"""Answers one request of the controller: an operation, and the stages of a drain that may follow it at once."""

from __future__ import annotations

import contextlib
import functools
import json
import time
from collections.abc import Callable, Mapping
from typing import Any

from .._drain.model.onward import stage_to_follow
from .._drain.progress import DrainProgress
from .._host.core_copy import Runtime
from .._host.model.consent import parse_consent
from .._host.model.errors import GpufleetError, Refused
from .._host.model.facts import describe_host
from .._host.model.host import Host
from .._host.model.secrecy import SecretNeeded
from .._host.model.status import Status
from .._host.session import Session
from .._resources.driver.plan.fabric import fabric_problem
from .._secrets import masked
from .._variables import Declared, value_of
from .protocol import Drain, Resume

Reply = dict[str, Any]
_STATE_ASKED_BY = {Drain.__name__: "drained", Resume.__name__: "resumed"}


def answer(
    operations: Mapping[str, Callable[..., Reply]],
    operation: str,
    declared: Declared,
    details: Mapping[str, Any],
    onward: Mapping[str, Any] | None = None,
    *,
    shipped: Runtime,
    check_mode: bool,
    start: Callable[..., Session] = Session,
) -> Reply:
    began = time.monotonic()
    take = functools.partial(in_session, shipped=shipped, check_mode=check_mode, start=start)
    reply = take(operations[operation], declared, details)
    if not onward:
        return reply
    taken, latest = (details, reply) if operation == "drain" else _as_stage(details, reply)
    same = {"state": taken["state"], "run": taken["run"], "inventory_name": onward["inventory_name"]}
    left, replies = {*onward["stages"].get(taken["state"], ())} - {taken["stage"]}, []
    # Each stage has a session of its own, as it would in an execution of its own. None is taken twice.
    while stage := stage_to_follow(latest, left, time.monotonic() - began):
        latest = take(operations["drain"], onward["declared"], {**same, "stage": stage, "progress": latest["progress"]})
        replies.append(latest)
        left.remove(stage)
    return {**reply, "onward": replies}


def _as_stage(details: Mapping[str, Any], reply: Reply) -> tuple[Mapping[str, Any], Reply]:
    """The engine's request and reply, as those of a stage before the first of the drain or resume that it asks for."""
    asked = reply.get("next", {})
    progress = DrainProgress(next="recall", frees_gpus=asked.get("frees_gpus", False))
    taken = {"stage": None, "state": _STATE_ASKED_BY.get(asked.get("kind")), "run": details["order"]["run"]}
    return taken, {"progress": vars(progress)}


def in_session(
    work: Callable[..., Reply],
    declared: Declared,
    details: Mapping[str, Any],
    *,
    shipped: Runtime,
    check_mode: bool,
    start: Callable[..., Session] = Session,
) -> Reply:
    """An error is a reply with `failed` and a `status`."""
    session = start(check_mode=check_mode)
    try:
        backend, timeout = value_of(declared, "backend"), value_of(declared, "timeout")
        session = start(backend=backend, timeout=timeout, check_mode=check_mode, shipped=shipped)
        with contextlib.suppress(Refused):  # The operation refuses it, in its own way.
            session.stop_services = parse_consent(declared).stop_services
            session.expected_gpus = value_of(declared, "expected_gpus")
            session.platform = value_of(declared, "platform")
            session.instance_type = str(value_of(declared, "instance_type") or "").strip() or None
            session.private_ip = value_of(declared, "private_ip")
        reply = work(session, declared, **details)
        if reply.get("host") and session.last_seen:
            reply["facts"] = as_facts(session.last_seen)
    except GpufleetError as error:
        reply = {**session.results, "failed": True, "status": error.status, "msg": str(error)}
    except SecretNeeded:
        reply = {"needs_secrets": True}
    except OSError as error:
        reply = {"failed": True, "status": Status.FAILED, "msg": f"The host reported an error: {error}."}
    finally:
        session.close()
    return dict(masked({**reply, "warnings": [*reply.get("warnings", ()), *session.warnings]}, declared))


def as_facts(host: Host) -> str:
    """As one text, which the controller keeps as it is until the run ends."""
    return json.dumps(describe_host(host, fabric_problem(host)))
