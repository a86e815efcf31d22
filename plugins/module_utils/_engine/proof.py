"""What a host must show before its change counts as made."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

from .._benchmark.run import run_benchmark
from .._benchmark.system.baselines import load_baselines
from .._health.check import check_health
from .._health.model.finding import Finding, failures
from .._health.rules.rdma import GPUDIRECT
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.session import Session
from .change.safeguards import NO_FIGURES
from .lost_modules import bring_back, findings_of_loss
from .model.record import ChangeRecord
from .request import Request


def failed_checks(session: Session, host: Host, ignored: Collection[str], change: ChangeRecord) -> tuple[Finding, ...]:
    """What keeps the host from passing the gate for the return: a sickness, or something that it has lost."""
    if host.answers:
        bring_back(session, change)
    findings = judged_findings(session, host, change, remembers=True)
    session.results["findings"] = [finding.describe() for finding in findings]
    return failures(findings, ignored)


def judged_findings(
    session: Session, host: Host, change: ChangeRecord, *, remembers: bool = False
) -> tuple[Finding, ...]:
    """The health check's, with a failure for whatever the host had before the change and has lost."""
    judged = tuple(_judge_loss(finding, change) for finding in check_health(session, host, remembers=remembers))
    # Without the driver, what rests on it cannot be loaded.
    return judged + (findings_of_loss(session.machine, change) if host.answers else ())


def has_losses(session: Session, change: ChangeRecord) -> bool:
    """Whether only this record tells why the host is unfit."""
    host = session.observe()
    with_record, without = (judged_findings(session, host, each) for each in (change, ChangeRecord()))
    return len(failures(with_record)) > len(failures(without))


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
