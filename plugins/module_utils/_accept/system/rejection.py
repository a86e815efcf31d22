"""Keeps a held host's failed acceptance among its claims, so that it is not released with the others."""

from __future__ import annotations

import time

from ..._engine.lifecycle.claims import note_claims, read_claims
from ..._engine.lifecycle.hold_file import is_held, load_holds, save_holds
from ..._engine.model.claims import NO_WORD, Kind, kinds_among
from ..._engine.protocol import Outcome
from ..._host.machine import Machine
from ..._host.model.gpu import listed
from ..._host.model.plan import HarmlessStep
from ..._host.session import Session
from ..model.verdict import Verdict, failed_stages, with_verdict


def standing(machine: Machine) -> Outcome:
    outcome = Outcome()
    note_claims(outcome, read_claims(machine), NO_WORD)
    return outcome


def record_verdict(session: Session, verdict: Verdict) -> Outcome:
    machine = session.machine
    if session.check_mode or not is_held(machine):
        return standing(machine)
    with session.writing():
        before = load_holds(machine)
        after = with_verdict(before, kinds_among(read_claims(machine)), verdict, time.time())
        if after != before:
            save_holds(machine, after)
        outcome = standing(machine)
    if after != before:
        summary = "keep it out until it passes an acceptance" if after.only({Kind.REJECTION}) else "end its rejection"
        outcome.update({"changed": True, "steps": [HarmlessStep("hold", "host", summary).describe()]})
    if unproved := [name for name in failed_stages(after) if name not in verdict.failed]:
        outcome["msg"] = f"It stays rejected until it passes what it has failed before: {listed(unproved)}."
    return outcome
