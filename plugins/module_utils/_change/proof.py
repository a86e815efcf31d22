"""What a host must show before its change counts as made."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._benchmark.run import run_benchmark
from .._health.check import check_health
from .._health.model.finding import explained, failures
from .._host.model.errors import GpufleetError
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.session import Session
from .request import Request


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


def require_health(session: Session, host: Host, request: Request) -> None:
    findings = check_health(session, host)
    session.results["findings"] = [finding.describe() for finding in findings]
    if failed := [each for each in failures(findings) if each.check not in (request["health_ignore"] or ())]:
        raise GpufleetError(f"The host is not healthy after the change. {explained(failed)}")


def measure(session: Session, request: Request, moment: str) -> None:
    """A host that was slow before may be why the change is made, so only the run after it can fail."""
    before = moment == "before"
    result: dict[str, Any] = run_benchmark(
        session, replace(request.benchmark, baseline="record" if before else "compare")
    )
    session.results.setdefault("benchmark", {})[moment] = result["results"]
    if not before:
        session.results.setdefault("findings", []).extend(result["findings"])
        if not result["passed"]:
            raise GpufleetError(f"The benchmark did not pass after the change. {result['msg']}")
