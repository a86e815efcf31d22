"""What a repair would do to a host. Nothing here writes."""

from __future__ import annotations

import contextlib
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..._drain.model.wanted import parse_drain
from ..._drain.system.record import load_record, matching_record
from ..._health.model.finding import Finding, explained, failures
from ..._host import store
from ..._host.hardware import identify_gpus
from ..._host.model.advice import mend_driver
from ..._host.model.errors import Damaged, Deferred, GpufleetError, Refused
from ..._host.model.host import Host
from ..._host.model.identity import Identities
from ..._host.model.plan import Plan, RebootNeed, Step
from ..._host.model.status import Status
from ..._host.model.summary import summarize
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._resources.kernel.readiness import next_boot_problems
from ..._resources.mig.owners import runs_gpu_operator
from ..._resources.reboot.resource import Reboot
from ..._variables import Declared, prefixed
from ..describing import with_plan
from ..lifecycle.claims import note_claims, read_claims, word_of
from ..lifecycle.gate import Act, Gate
from ..lifecycle.hold_file import load_holds
from ..lifecycle.holding import (
    RELEASE,
    describe_held,
    hold_step,
    holds_to_end,
    plan_ignoring,
    release_steps,
    unfit_checks,
)
from ..model.approval import VerifyingStep
from ..model.claims import explain
from ..model.hold import Hold
from ..model.record import ChangeRecord
from ..model.sickness import reason_for
from ..proof import judged_findings
from ..protocol import HostPlan, TurnPlan
from ..records import load_change, load_last_change
from ..request import Request
from ..restoring import is_mig_handed_over
from .evidence import EVIDENCE, NEW_FINDINGS
from .history import load_attempts
from .plan import CHRONIC, Remedy, Treatment, is_chronic, treat

_RESUME = VerifyingStep("verify", "host", "resume the host that was repaired")
IF_NOT_CURED = "if that does not help, "


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    failed: tuple[Finding, ...]
    # The host's sickness, as it is stored.
    hold: Hold | None
    treatment: Treatment
    # The host's GPUs, with those that it has lost. A healthy host's are not looked up.
    known: Identities

    @property
    def is_news(self) -> bool:
        """The case is about other findings, and so may name other GPUs."""
        case = self.hold and self.hold.case
        known = {(each["check"], each["target"]) for each in case["findings"]} if case else None
        return known not in (None, {(each.check, each.target) for each in self.failed})

    @property
    def verdict(self) -> str:
        """On a host that stays held."""
        case = (self.hold and self.hold.case) or {"gpus": [], "evidence": None}
        gpus = (
            f"GPU {'?' if gpu['index'] is None else gpu['index']} is at {gpu['pci_address']}, "
            f"with serial number {gpu['serial'] or 'unknown'}."
            for gpu in case["gpus"]
        )
        evidence = [f"The evidence is in {case['evidence']}."] * bool(case["evidence"])
        return " ".join([explained(self.failed), self.treatment.limit, *gpus, *evidence]).strip()


def diagnose(session: Session, host: Host, request: Request, tried: Collection[str] = ()) -> Diagnosis:
    """`tried` are the remedies that this turn could not make."""
    if host.driver.is_starting:
        raise Deferred(f"The host cannot be judged: {host.driver.error}. {mend_driver(host)}")
    findings = judged_findings(session, host, load_change(session.machine) or ChangeRecord())
    hold = load_holds(session.machine).sickness
    failed = failures(findings, request.health_ignore)
    made, earlier = load_attempts(session.machine, hold)
    known = identify_gpus(session.machine, session.gpus, host) if failed else {}
    if failed:
        owns_mig = not runs_gpu_operator(session.machine) or is_mig_handed_over(session, request)
        treatment = treat(host, failed, request.consent, [*made, *tried], earlier, known, owns_mig=owns_mig)
        treatment = _without_doomed_reboot(session, host, treatment)
    elif hold and not request.word.releases and is_chronic(host, hold, earlier):
        treatment = Treatment((), f"{hold.claim.sentence} {CHRONIC}")
    else:
        treatment = Treatment((), "")
    return Diagnosis(findings, failed, hold, treatment, known)


def _without_doomed_reboot(session: Session, host: Host, treatment: Treatment) -> Treatment:
    others = tuple(each for each in treatment.remedies if each.kind != "reboot")
    if others == treatment.remedies or not (problems := next_boot_problems(session, host)):
        return treatment
    return Treatment(others, f"The host is not rebooted. {' '.join(problems)}")


def reboot_for(hold: Hold | None) -> Plan:
    """Its key lets each sickness have one."""
    return Plan(reboots=(RebootNeed(f"repair {hold and hold.since}", "the repair", staged=True),))


def kinds_of_repair(diagnosis: Diagnosis) -> list[str]:
    """A host may not come back from a reboot, so the first one is a canary's."""
    return ["repair by reboot"] * any(each.kind == "reboot" for each in diagnosis.treatment.remedies)


def plan_repair(session: Session, host: Host, diagnosis: Diagnosis, request: Request) -> Plan:
    machine, hold, remedies = session.machine, diagnosis.hold, diagnosis.treatment.remedies
    change, ended = load_change(machine), holds_to_end(machine, Verb.REPAIR, request.word)
    steps: list[Step] = []
    if diagnosis.failed:
        steps += [] if hold else [hold_step(reason_for(diagnosis.failed))]
        steps += [] if hold and hold.case else [EVIDENCE]
        steps += [NEW_FINDINGS] * (diagnosis.is_news and not remedies)
        for remedy in remedies:
            summary = IF_NOT_CURED * (remedy != remedies[0]) + remedy.step.summary
            steps += [replace(remedy.step, summary=summary), *_effects(session, host, request, remedy)]
        steps += (release_steps(ended) + (RELEASE,) * (not hold)) * bool(remedies)
    elif not diagnosis.treatment.limit:
        steps += release_steps(ended) or [_RESUME] * bool(change and change.repair)
    if steps or load_holds(machine):
        steps[:0] = plan_ignoring(machine, request.declared)
    if steps:
        matching_record(machine, request.drain)
    takes_out = Act(interrupts=bool(steps and diagnosis.failed))
    return Plan(tuple(steps)) + Gate(machine, Verb.REPAIR, request.declared).foresee_drain(takes_out)


def _effects(session: Session, host: Host, request: Request, remedy: Remedy) -> tuple[Step, ...]:
    if remedy.kind != "reboot":
        return remedy.effects
    return request.resource(Reboot).plan(session, host, reboot_for(None)).steps[1:]


def describe_repair(session: Session, declared: Declared) -> HostPlan:
    machine, result = session.machine, HostPlan(rollout="none")
    try:
        if held := describe_held(machine, declared, Verb.REPAIR):
            held["rollout"] = "none"
            return held
        note_claims(result, claims := read_claims(machine), word_of(declared))
        request = Request(declared, (), Verb.REPAIR)
        host = session.observe()
        diagnosis = diagnose(session, host, request)
        result.update({"host": summarize(host), "in_effect": request.in_effect(host)})
        result["findings"] = [finding.describe() for finding in diagnosis.findings]
        plan = plan_repair(session, host, diagnosis, request)
        plan.raise_if_blocked()
        halt, _last = store.load(machine, store.HALT), plan.steps and load_last_change(machine)
    except Damaged as error:
        taking_out = _describe_taking_out(session, declared, result, error)
        return taking_out or with_plan(session, result, Plan(), error.status, str(error))
    except GpufleetError as error:
        return with_plan(session, result, Plan(), error.status, str(error))
    holds, curable = load_holds(machine), bool(diagnosis.treatment.remedies)
    if not plan.steps and holds:
        result.update({"case": holds.case, "hold": holds.label if request.drain else None})
        return with_plan(session, result, plan, Status.HELD, diagnosis.verdict or explain(claims))
    if not plan.steps:
        session.warnings += filter(None, [explain(claims)])
        return with_plan(session, result, plan, *((Status.OK, "") if host.gpus else (Status.SKIPPED, "No NVIDIA GPU.")))
    result["rollout"] = "queued"
    result["turn"] = {
        **_turn_of(host, is_out=bool(claims or load_record(machine))),
        "kinds": kinds_of_repair(diagnosis),
        "disturbing": ["repair"],
        "stays_out": bool(diagnosis.failed) and not curable,
        "halt": {"hosts": halt["hosts"], "steps": halt["steps"]} if halt else None,
    }
    why = explained(diagnosis.failed) if curable else diagnosis.verdict
    return with_plan(session, result, plan, Status.WOULD_CHANGE, why)


def _turn_of(host: Host, *, is_out: bool) -> TurnPlan:
    """Of a host that is only taken out."""
    turn: TurnPlan = {"kinds": [], "disturbing": [], "busy": False, "stale": False, "halt": None}
    return {**turn, "out": is_out, "stays_out": True, "boot_id": host.boot_id}


def _describe_taking_out(session: Session, declared: Declared, result: HostPlan, error: Damaged) -> HostPlan | None:
    """No repair can be made with a record that is damaged, but a sick host must not go on working for that."""
    machine = session.machine
    with contextlib.suppress(Refused):  # The records of holds and of the drain cannot be done without.
        if not (drain := parse_drain(prefixed(declared, "drain_"))):
            return None
        holds, is_drained = load_holds(machine), matching_record(machine, drain) is not None
        if not (holds or is_drained):
            # Whatever the damaged record held, the node takes jobs. So it needs room to leave, and uses up none.
            result["claims"] = []
        host, failed = unfit_checks(session, declared)
        result["host"] = summarize(host)
        if not failed:
            return None
        if not holds:
            in_effect, turn = Request(declared, (), Verb.REPAIR).in_effect(host), _turn_of(host, is_out=is_drained)
            result.update({"is_beyond_repair": True, "rollout": "queued", "in_effect": in_effect, "turn": turn})
        hold = holds.sickness or Hold(reason_for(failed), "health", 0)
        result.update({"hold": holds.adding(hold).label, "sick": True})
        plan = Plan(() if holds.sickness else (hold_step(hold.reason),))
        status = Status.WOULD_CHANGE if plan.steps else Status.HELD
        return with_plan(session, result, plan, status, f"{explained(failed)} It cannot be repaired: {error}")
    return None
