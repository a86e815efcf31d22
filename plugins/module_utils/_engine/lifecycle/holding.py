"""What holds mean to a run: the plan of a host that must wait for one, and the steps that place and end them."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from ..._drain.model.wanted import parse_drain
from ..._drain.system.record import load_record, matching_record
from ..._host import store
from ..._host.machine import Machine
from ..._host.model.host import Host
from ..._host.model.plan import HarmlessStep, Plan, Step
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._host.pci import read_pci
from ..._host.platform import read_platform
from ..._host.session import Session
from ..._variables import Declared, prefixed, value_of
from ..model.claims import NO_WORD, Kind, Ruling, Word, after_verdict, explain, kinds_among, rule
from ..model.hold import Hold, Holds
from ..protocol import HostPlan, TurnReply
from ..request import Request
from .claims import note_claims, read_claims, settle_holds, word_of
from .gate import Act, Gate
from .hold_file import load_holds, save_holds

if TYPE_CHECKING:
    from ..._health.model.finding import Finding

HOLD = "hold"
RELEASE = HarmlessStep(HOLD, "host", "release the hold, once the host is healthy")
STILL_WORKS = "Nothing keeps work off it, since no drain method is set."


def hold_step(reason: str) -> Step:
    return HarmlessStep(HOLD, "host", f"hold it out of service: {reason}")


def release_steps(ended: Holds) -> tuple[Step, ...]:
    """Each names its hold, so that an approved plan releases no hold that came later."""
    return tuple(HarmlessStep(HOLD, "host", f"{RELEASE.summary}: {hold.reason}") for hold in ended)


def holds_to_end(machine: Machine, verb: Verb, word: Word) -> Holds:
    """If the host proves healthy."""
    if not (holds := load_holds(machine)):
        return holds
    claims = kinds_among(read_claims(machine))
    return holds.only(claims - after_verdict(verb, claims, word, is_fit=True))


def wanted_holds(machine: Machine, declared: Declared) -> Holds:
    """Those that the host has, and the one that is declared."""
    reason, holds = value_of(declared, "hold"), load_holds(machine)
    if reason and (holds or _should_have_gpus(machine)):
        return holds.adding(Hold(reason, "operator", time.time()))
    return holds


def _should_have_gpus(machine: Machine) -> bool:
    pci = read_pci(machine)
    return any(device.is_gpu for device in pci) or bool(read_platform(machine, pci, None).expected_gpus)


def plan_ignoring(machine: Machine, declared: Declared) -> tuple[Step, ...]:
    """A held host gets no setup, and its monitor would take it out again for a check that the operator ignores."""
    if "health_ignore" not in declared or not (settings := store.load(machine, store.MONITOR)):
        return ()
    if (ignored := value_of(declared, "health_ignore") or []) == settings["health_ignore"]:
        return ()
    return (HarmlessStep("monitor", "host", f"have the monitor ignore {', '.join(ignored) or 'no check'}"),)


def tell_monitor(session: Session, declared: Declared) -> None:
    if steps := plan_ignoring(session.machine, declared):
        settings = store.load(session.machine, store.MONITOR) or {}
        ignored = value_of(declared, "health_ignore") or []
        store.save(session.machine, store.MONITOR, {**settings, "health_ignore": ignored})
        session.steps += steps


def describe_held(machine: Machine, declared: Declared, verb: Verb) -> HostPlan | None:
    """The whole plan of a host that the verb must wait for. It asks nothing of the GPUs, which may hang."""
    holds, word = wanted_holds(machine, declared), word_of(declared)
    if not holds or rule(verb, kinds_among(read_claims(machine, holds=holds)), word) is not Ruling.WAITS:
        return None
    drain, new = parse_drain(prefixed(declared, "drain_")), [hold for hold in holds if hold not in load_holds(machine)]
    if new:  # A hold that no scheduler hears of would only seem to keep the node out.
        Gate(machine, verb, declared).foresee_drain(Act(interrupts=True)).raise_if_blocked()
    if drain:
        matching_record(machine, drain)
    steps, claims = (*(hold_step(hold.reason) for hold in new), *plan_ignoring(machine, declared)), read_claims(machine)
    plan: HostPlan = {
        "status": Status.WOULD_CHANGE if steps else Status.HELD,
        "msg": "" if new else _why_held(machine, declared),
        "steps": [step.describe() for step in steps],
        "differences": [],
        "reboot_required": False,
        "provisional": False,
        "case": holds.case,
        # Somebody may have resumed the node since, so each run tells the scheduler again.
        "hold": holds.label if steps or drain else None,
        "new_hold": bool(new),
    }
    note_claims(plan, claims, word)
    return plan


def place_hold(session: Session, declared: Declared, verb: Verb) -> TurnReply:
    """Once the scheduler has it. `drained` is false if another run has resumed the node since."""
    machine = session.machine
    with session.writing():
        stored, holds = load_holds(machine), wanted_holds(machine, declared)
        if holds != stored:
            save_holds(machine, holds)
            session.steps += [hold_step(hold.reason) for hold in holds if hold not in stored]
        if verb is Verb.REPAIR and not holds.only({Kind.HOLD, Kind.SICKNESS}):
            # It has found the host sick, and can do no more than this.
            host, failed = unfit_checks(session, declared)
            settle_holds(machine, verb, NO_WORD, host, failed)
            session.steps += [hold_step(hold.reason) for hold in load_holds(machine) if hold not in holds]
        tell_monitor(session, declared)
        reply: TurnReply = {
            "steps": [step.describe() for step in session.steps],
            "msg": _why_held(machine, declared),
            "drained": load_record(machine) is not None,
        }
        note_claims(reply, read_claims(machine), word_of(declared))
    return reply


def why_not_released(session: Session, request: Request, plan: Plan) -> str | None:
    """For a host whose holds the run is to end. A change may be the cure, so it is then judged only afterwards."""
    if plan.disturbs and request.verb is not Verb.MAINTAIN:
        return None
    from ..._health.model.finding import explained

    if session.machine.is_snapshot:
        session.machine.has_assumed = True  # That it is healthy.
    elif failed := unfit_checks(session, request.declared)[1]:
        return f"It stays held, since it is not healthy. {explained(failed)}"
    rejection = load_holds(session.machine).only({Kind.REJECTION})
    is_waived = holds_to_end(session.machine, request.verb, request.word).only({Kind.REJECTION})
    return f"It stays held, since it has failed its acceptance. {rejection}" if rejection and not is_waived else None


def unfit_checks(session: Session, declared: Declared) -> tuple[Host, tuple[Finding, ...]]:
    from ..._health.check import check_health
    from ..._health.model.finding import failures

    host = session.observe()
    return host, failures(check_health(session, host), value_of(declared, "health_ignore") or ())


def _why_held(machine: Machine, declared: Declared) -> str:
    is_out = parse_drain(prefixed(declared, "drain_")) or load_record(machine)
    return f"{explain(read_claims(machine))} {STILL_WORKS * (not is_out)}".strip()
