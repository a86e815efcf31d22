"""What a repair would do to a host. Nothing here writes."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from .._change.holding import RELEASE, describe_hold, hold_step, wanted_hold
from .._change.keeping import is_mig_handed_over
from .._change.records import load_change
from .._change.request import Request
from .._change.survey import UNFINISHED
from .._drain.model.hold import Hold
from .._drain.system.daemons import refuse_undrained
from .._drain.system.hold import load_hold
from .._drain.system.record import matching_record
from .._health.check import check_health
from .._health.model.finding import Finding, explained, failures
from .._host.machine import Machine
from .._host.model.advice import mend_driver
from .._host.model.errors import Deferred, GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import HarmlessStep, Plan, Step
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.mig.owners import runs_gpu_operator
from .._variables import Declared
from .evidence import EVIDENCE, NEW_FINDINGS
from .history import load_attempts
from .plan import CHRONIC, Treatment, is_chronic, reason_for, treat


@dataclass(frozen=True)
class Diagnosis:
    findings: tuple[Finding, ...]
    failed: tuple[Finding, ...]
    hold: Hold | None
    treatment: Treatment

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
    findings, hold = check_health(session, host), load_hold(session.machine)
    failed = failures(findings, request["health_ignore"] or ())
    made, earlier = load_attempts(session.machine, hold)
    if failed:
        owns_mig = not runs_gpu_operator(session.machine) or is_mig_handed_over(session, request)
        treatment = treat(host, failed, request.consent, [*made, *tried], earlier, owns_mig=owns_mig)
    elif hold and not request.releases and is_chronic(host, hold, earlier):
        treatment = Treatment((), f"{hold.sentence} {CHRONIC}")
    else:
        treatment = Treatment((), "")
    return Diagnosis(findings, failed, hold, treatment)


def is_the_operators(machine: Machine, declared: Declared) -> bool:
    """Such a hold is for a reason that no check shows."""
    hold = wanted_hold(machine, declared)
    return hold is not None and hold.by == "operator"


def plan_repair(machine: Machine, diagnosis: Diagnosis, request: Request) -> Plan:
    change, hold, remedies = load_change(machine), diagnosis.hold, diagnosis.treatment.remedies
    was_cut_off = bool(change and change.repair)
    steps: list[Step]
    if not diagnosis.failed and diagnosis.treatment.limit:
        steps = []
    elif not diagnosis.failed:
        steps = (
            [RELEASE] if hold else [HarmlessStep("verify", "host", "resume the host that was repaired")] * was_cut_off
        )
    else:
        steps = [] if hold else [hold_step(reason_for(diagnosis.failed))]
        steps += [] if hold and hold.case else [EVIDENCE]
        steps += [NEW_FINDINGS] * (diagnosis.is_news and not remedies)
        steps += [remedy.step for remedy in remedies[:1]]
        steps += [replace(each.step, summary=f"if that does not help, {each.step.summary}") for each in remedies[1:]]
        steps += [RELEASE] * bool(remedies)
    if steps and change and change.is_unfinished and not was_cut_off:
        raise Refused(f"{explained(diagnosis.failed)} {UNFINISHED}".strip())
    if steps:
        matching_record(machine, request.drain)
    is_undeclared = steps and diagnosis.failed and not request.declared.get("drain_method")
    return Plan(tuple(steps)) + (refuse_undrained(machine) if is_undeclared else Plan())


def describe_repair(session: Session, declared: Declared) -> dict[str, Any]:
    """In the shape of a setup's plan."""
    machine, result = session.machine, dict[str, Any](steps=[], differences=[], rollout="none")
    try:
        if is_the_operators(machine, declared):
            return {**result, **(describe_hold(machine, declared) or {})}
        request = Request(declared, (), Verb.REPAIR)
        host = request.observe(session)
        diagnosis = diagnose(session, host, request)
        result.update(host=summarize(host), in_effect=request.in_effect(host))
        result["findings"] = [finding.describe() for finding in diagnosis.findings]
        plan = plan_repair(machine, diagnosis, request)
        plan.raise_if_blocked()
    except GpufleetError as error:
        return {**result, "status": error.status, "msg": str(error)}
    hold, curable = diagnosis.hold, bool(diagnosis.treatment.remedies)
    if not plan.steps and hold:
        label = hold.label if request.drain else None
        return {**result, "status": Status.HELD, "msg": diagnosis.verdict, "case": hold.case, "hold": label}
    if not plan.steps:
        return {
            **result,
            "status": Status.OK if host.gpus else Status.SKIPPED,
            "msg": "" if host.gpus else "No NVIDIA GPU.",
        }
    turn = {"kinds": [], "busy": False, "boot_id": host.boot_id, "stale": False, "halt": None, "out": hold is not None}
    return {
        **result,
        "status": Status.WOULD_CHANGE,
        "msg": explained(diagnosis.failed) if curable else diagnosis.verdict,
        "steps": [step.describe() for step in plan.steps],
        "rollout": "queued",
        "turn": {**turn, "disturbing": ["repair"], "stays_out": bool(diagnosis.failed) and not curable},
    }
