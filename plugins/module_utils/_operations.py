"""All that the controller's plugins ask of a host, or of the machine that talks to its scheduler.

Every import costs every host at every run, so each operation imports what only it needs.
"""

from __future__ import annotations

import functools
import json
from collections.abc import Callable, Collection, Mapping
from typing import Any

from ._drain.model.wanted import CENSUS
from ._engine import verbs
from ._engine.answering import Reply, answer, as_facts
from ._engine.lifecycle.claims import note_claims, read_claims, word_of
from ._engine.lifecycle.gate import Gate, own_run
from ._engine.lifecycle.hold_file import load_holds
from ._engine.lifecycle.holding import place_hold
from ._engine.protocol import Again, AwaitReboot, End, Order, Outcome, encode_next
from ._engine.request import Request
from ._host import store
from ._host.hardware import remember_gpus
from ._host.machine import wait_for
from ._host.model.errors import Locked, Refused
from ._host.model.plan import Plan
from ._host.model.status import Status
from ._host.model.verb import Verb
from ._host.session import Session
from ._resources.base import Asked
from ._resources.boot.resource import RuntimeFiles
from ._variables import TAGS, Declared, prefixed

# Longer silences on an SSH connection get it dropped by some gateways.
_LONGEST_WAIT = 60


def perform(operation: str, **request: Any) -> Reply:
    return answer(_OPERATIONS, operation, **request)


def _facts(session: Session, _declared: Declared) -> Reply:
    return {"facts": as_facts(session.observe())}


def _count_gpus(session: Session, _declared: Declared) -> Reply:
    session.needs_gpus = True
    return {"gpus": len(session.observe().gpus)}


def _plan(session: Session, declared: Declared, tags: Any = TAGS, verb: str = Verb.SETUP) -> Reply:
    plan = verbs.describe(session, declared, tags, Verb(verb))
    if "drain_method" in declared and not session.machine.is_snapshot:
        plan["hostname"] = session.machine.value("/proc/sys/kernel/hostname") or ""
    if "soak_seconds" in declared and Verb(verb).changes_hosts:
        from ._engine.soaking import load_soaks

        try:
            if soak := load_soaks(session.machine).get(verb):
                plan["soak"] = soak
        except Refused as refusal:
            plan.update({"status": Status.REFUSED, "msg": str(refusal), "hold": None, "rollout": "blocks"})
    return dict(plan)


def _snapshot(session: Session, declared: Declared) -> Reply:
    from ._engine.snapshot.taking import take_snapshot

    host = session.observe()
    snapshot = json.dumps(take_snapshot(session, host, declared))
    return {"snapshot": snapshot, "boot_id": host.boot_id}


def _change(session: Session, declared: Declared, order: Mapping[str, Any], then: str = "", why: str = "") -> Reply:
    """`then` is "finish", or the status to stop with."""
    from ._resources.boot.apply import keep_for_turn

    given = Order(**{**order, "verb": Verb(order["verb"])})
    session.write_metrics = functools.partial(_write_metrics, session)
    engine = verbs.execution_for(session, declared, given)
    try:
        reply = engine.finish() if then == "finish" else engine.stop(Status(then), why) if then else engine.advance()
    except Locked:
        store.require_run(session.machine, given.run)
        return {"next": encode_next(Again())}  # An execution whose connection dropped is still at work.
    # Until the record is open, the controller may end the turn with no further word. A reboot empties /run.
    goes_on = reply["opened"] and reply["next"]["kind"] not in (End.__name__, AwaitReboot.__name__)
    keep_for_turn(session, goes_on=goes_on)
    return dict(reply)


def _write_metrics(session: Session, folder: str, ignored: Collection[str]) -> None:
    from ._monitor.check import look
    from ._monitor.metrics import write_metrics
    from ._monitor.stored import Stored

    write_metrics(Stored(session.machine), folder, look(session, ignored))


def _hold(session: Session, declared: Declared, verb: str) -> Reply:
    return dict(place_hold(session, declared, Verb(verb)))


def _wait(session: Session, _declared: Declared, seconds: float) -> Reply:
    def in_the_way() -> object:
        host = session.observe()
        return host.busy_reasons(), host.platform.cloud_init

    session.expected_gpus = 0  # The plan has said what there is to say of them.
    before = in_the_way()
    # What is in the way may have gone since the plan, or be something that only a plan sees.
    longest = min(seconds, _LONGEST_WAIT if before not in (((), None), ((), "done")) else 5)
    wait_for(lambda: in_the_way() != before, longest, interval=min(seconds, 3))
    return {}


def _note_halt(session: Session, _declared: Declared, hosts: list[str], steps: list[Any]) -> Reply:
    with session.writing():
        if hosts:
            store.save(session.machine, store.HALT, {"hosts": hosts, "steps": steps})
        else:
            session.machine.remove(store.HALT)
    return {}


def _note_updates(session: Session, _declared: Declared, left: list[dict[str, object]]) -> Reply:
    from ._resources.updates.left import read_note, save_note

    with session.writing():
        # Another run may be between the kernel and the rest.
        to_come = read_note(session.machine)[1] if session.machine.exists(store.CHANGE) else None
        save_note(session.machine, left, to_come)
    return {}


def _refresh(session: Session, declared: Declared) -> Reply:
    with session.writing():
        runtime_files, host = RuntimeFiles(Asked(declared)), session.observe()
        runtime_files.apply(session, host, runtime_files.plan(session, host, Plan()))
        remember_gpus(session.machine, session.gpus, host)
    return {"changed": bool(session.steps)}


def _reboot(session: Session, declared: Declared, run: str, look: Mapping[str, Any] | None = None) -> Reply:
    from ._engine.lifecycle.look import SchedulerLook
    from ._engine.rebooting import reboot_alone

    return reboot_alone(session, Request(declared), run, SchedulerLook(**look) if look else None)


def _drain(session: Session, declared: Declared, **details: Any) -> Reply:
    from ._drain.census import take_census
    from ._engine.lifecycle.returning import take_drain_stage

    if details["stage"] == CENSUS:
        return take_census(prefixed(declared, "drain_"), details["names"])
    return take_drain_stage(session, declared, **details)


def _soak(session: Session, declared: Declared, verb: str, moment: Any) -> Reply:
    from ._engine.soaking import look_at_canary

    return dict(look_at_canary(session, declared, Verb(verb), moment))


def _evidence(session: Session, _declared: Declared, folder: str) -> Reply:
    from ._engine.repair.sending import send_evidence

    return send_evidence(session.machine, folder)


def _benchmark(session: Session, declared: Declared) -> Reply:
    """A baseline waits until the host has been compared with the others."""
    from ._benchmark.model.wanted import parse_benchmark
    from ._benchmark.run import holding_host, measure_host
    from ._engine.lifecycle.passing import require_no_slurm_job

    wanted = parse_benchmark(prefixed(declared, "benchmark_"), "gpu_benchmark_")
    session.needs_gpus = True
    with holding_host(session, wanted):
        Gate(session.machine, Verb.BENCHMARK, declared, own_run()).require_open()
        require_no_slurm_job(session)
        result = {**measure_host(session, wanted), "tolerance": wanted.tolerance}
    standing = Outcome()
    note_claims(standing, read_claims(session.machine), word_of(declared))
    result.update(standing, facts=session.last_seen and as_facts(session.last_seen))
    return {**result, "held": holds.sentence} if (holds := load_holds(session.machine)) else result


def _record(session: Session, _declared: Declared, **baselines: Any) -> Reply:
    from ._benchmark.system.baselines import save_baselines

    with session.writing():
        save_baselines(session.machine, **baselines)
    return {}


_OPERATIONS: dict[str, Callable[..., Reply]] = {
    work.__name__[1:]: work
    for work in (
        *(_facts, _count_gpus, _plan, _snapshot, _evidence, _benchmark, _record),
        *(_change, _hold, _wait, _note_halt, _note_updates, _refresh, _reboot, _drain, _soak),
    )
}
