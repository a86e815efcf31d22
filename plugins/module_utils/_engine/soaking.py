"""A canary's soak, as its host keeps it, so that a run which is cut off cannot skip it. Each verb has its own."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Iterable, Sequence
from typing import Literal

from .._host import store
from .._host.machine import Machine
from .._host.model.errors import Damaged
from .._host.model.plan import Step
from .._host.model.verb import Verb
from .._host.session import Session
from .._variables import Declared
from .lifecycle.claims import note_claims, read_claims, settle_holds
from .lifecycle.hold_file import load_holds
from .lifecycle.holding import unfit_checks
from .model.claims import NO_WORD, WORK, explain, kinds_among
from .protocol import Order, Outcome, Soak, SoakReply

# "void" has the next run begin it anew, and "forget" leaves it to another canary.
Moment = Literal["begin", "look", "pass", "void", "forget"]
_KEYS: dict[str, tuple[type, ...]] = {
    "kinds": (list,),
    "steps": (list,),
    "since": (int, float, type(None)),
    "boot_id": (str, type(None)),
    "passed": (bool,),
}


def load_soaks(machine: Machine) -> dict[str, Soak]:
    soaks = (store.load(machine, store.SOAK) or {"soaks": {}})["soaks"]
    for soak in soaks.values():
        if not (isinstance(soak, dict) and all(isinstance(soak.get(key, ...), kind) for key, kind in _KEYS.items())):
            raise Damaged(f"{store.SOAK} is damaged: a part of it is not understood. Repair it, or move it away.")
    return dict(soaks)


def note_change(machine: Machine, order: Order, kinds: Sequence[str], steps: Iterable[Step] = ()) -> None:
    """Before the host acts. An earlier soak says nothing of what comes now, and a rollback ends those of all verbs."""
    if order.rollback:
        forget(machine, Verb.SETUP, Verb.MAINTAIN, Verb.REPAIR)
    if kinds and order.soaks and not order.undoing:
        soaks = load_soaks(machine)
        earlier = [each for verb, each in soaks.items() if verb == order.verb and not each["passed"]]
        soaks[order.verb.value] = {
            "kinds": sorted({*kinds, *(kind for each in earlier for kind in each["kinds"])}),
            "steps": sorted({*(step.summary for step in steps), *(step for each in earlier for step in each["steps"])}),
            "since": None,
            "boot_id": None,
            "passed": False,
        }
        _save(machine, soaks)
    elif kinds:
        forget(machine, order.verb)


def forget(machine: Machine, *verbs: Verb) -> None:
    with contextlib.suppress(Damaged):  # A run that asks for a soak says so.
        soaks = load_soaks(machine)
        if any(name in verbs for name in soaks):
            _save(machine, {name: each for name, each in soaks.items() if name not in verbs})


def look_at_canary(session: Session, declared: Declared, verb: Verb, moment: Moment) -> SoakReply:
    """A host that fails the health check is put on record as sick."""
    machine, standing = session.machine, Outcome(findings=[])
    with session.writing():
        soaks, boot_id = load_soaks(machine), machine.boot_id()
        soak = soaks.get(verb.value)
        problem = _problem(session, declared, standing) if moment in ("begin", "look", "pass") else ""
        if soak is None:
            problem = problem or "Another run has changed it."
        elif moment == "begin" and (soak["since"] is None or soak["boot_id"] != boot_id):
            soak = {**soak, "since": time.time(), "boot_id": boot_id}
        elif soak["boot_id"] != boot_id:
            problem = problem or "It has rebooted."
        if soak and (problem or moment == "void"):
            soak = {**soak, "since": None}
        elif soak and moment == "pass":
            soak = {**soak, "passed": True}
        if moment == "forget":
            forget(machine, verb)
        elif soak and soak != soaks[verb.value]:
            _save(machine, {**soaks, verb.value: soak})
        note_claims(standing, read_claims(machine), NO_WORD)
        holds = load_holds(machine)
    return {
        "seconds": max(time.time() - soak["since"], 0) if soak and soak["since"] else 0,
        "problem": problem,
        "hold": holds.label if holds.sickness else None,
        "findings": standing["findings"],
        "claims": standing["claims"],
        "sick": standing["sick"],
    }


def _problem(session: Session, declared: Declared, standing: Outcome) -> str:
    from .._health.model.finding import explained

    if kinds_among(claims := read_claims(session.machine)) & WORK:
        return explain(claims)
    host, failed = unfit_checks(session, declared)
    if failed:
        settle_holds(session.machine, Verb.REPAIR, NO_WORD, host, failed)
        standing["findings"] = [finding.describe() for finding in failed]
    return f"It is not healthy. {explained(failed)}" if failed else ""


def _save(machine: Machine, soaks: dict[str, Soak]) -> None:
    if soaks:
        store.save(machine, store.SOAK, {"soaks": soaks})
    else:
        machine.remove(store.SOAK)
