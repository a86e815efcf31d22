"""What a host must show before its change counts as made."""

from __future__ import annotations

from dataclasses import replace

from .._benchmark.run import run_benchmark
from .._benchmark.system.baselines import load_baselines
from .._health.check import check_health
from .._health.model.finding import Finding, explained, failures
from .._health.plan.rdma import GPUDIRECT
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.session import Session
from .plan.record import ChangeRecord
from .request import Request
from .safeguards import NO_FIGURES


def require_met(host: Host, left: Plan) -> None:
    """Nothing may be left to do, apart from what cannot be done before a reboot that is staged."""
    steps = left.steps
    if any(reboot.staged for reboot in left.reboots):
        pending = {gpu.label for gpu in host.gpus if gpu.mig.current != gpu.mig.pending}
        steps = tuple(
            step
            for step in steps
            if step.action is not None
            and (host.answers or step.resource == "driver")
            and not (step.resource == "mig" and step.target in pending)
        )
    if unmet := [*left.refusals, *(f"{step.target}: {step.summary}." for step in steps)]:
        said = " ".join([*unmet, *left.deferrals])
        raise GpufleetError(f"After the change, the host is not as wanted. Still to do: {said}")


def require_health(session: Session, host: Host, request: Request, change: ChangeRecord) -> None:
    findings = [_judge_loss(finding, change) for finding in check_health(session, host)]
    session.results["findings"] = [finding.describe() for finding in findings]
    if failed := failures(findings, request["health_ignore"] or ()):
        raise GpufleetError(f"The host is not healthy after the change. {explained(failed)}")


def _judge_loss(finding: Finding, change: ChangeRecord) -> Finding:
    """A host can work without GPUDirect, but one that had it would be much slower than its jobs expect."""
    if (finding.check, finding.status) != (GPUDIRECT, "warning") or not change.gpudirect:
        return finding
    return replace(finding, status="failure", message=f"The change has cost the host GPUDirect. {finding.message}")


def measure_before(session: Session, host: Host, request: Request, change: ChangeRecord) -> ChangeRecord:
    """A host that is slow now may be why the change is made, so any figures will do. A retry keeps the first."""
    wanted, figures = replace(request.benchmark, baseline="ignore"), dict[str, float]()
    if wanted.workload in change.figures or change.has_taken_effect(host):
        return change
    if host.answers:
        result = run_benchmark(session, wanted, figures, gate=True)
        session.results["benchmark"] = {"before": result["results"]}
        if not (figures or result["passed"] or load_baselines(session.machine, wanted.workload)):
            raise Refused(
                f"The benchmark gate got no figures before the change, and the host has no baseline. {result['msg']} "
                "If the change is the repair, make it without gpu_benchmark_gate."
            )
    return change.measured(wanted.workload, figures)


def measure_after(session: Session, request: Request, change: ChangeRecord) -> None:
    figures = change.figures.get(request.benchmark.workload)
    figures = None if figures is None else dict(figures)
    result = run_benchmark(session, replace(request.benchmark, baseline="compare"), figures, gate=True)
    session.results.setdefault("benchmark", {})["after"] = result["results"]
    session.results.setdefault("findings", []).extend(result["findings"])
    if not result["passed"]:
        raise GpufleetError(f"The benchmark did not pass after the change. {result['msg']}")
    if figures is None and not any(each["baseline"] for each in result["results"]):
        raise GpufleetError(NO_FIGURES)
