"""All that gpu_accept.yml asks of a host. Nothing here installs anything, and only a held host keeps its verdict."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import Any

from .._benchmark.model.wanted import Benchmark, parse_benchmark
from .._benchmark.run import measure_host
from .._engine.answering import Reply, answer
from .._engine.comparable import summarize_for_peers
from .._engine.lifecycle.gate import Act
from .._engine.lifecycle.hold_file import load_holds
from .._engine.lifecycle.look import OF_AN_ACCEPTANCE, SchedulerLook
from .._engine.lifecycle.passing import pass_gate, take_look_stage
from .._health.check import check_health
from .._health.model.finding import Finding, failures
from .._health.rules.cards import compute_ports
from .._health.system.rdma import read_rdma
from .._host.model.errors import GpufleetError, Refused
from .._host.model.host import Host
from .._host.model.secrecy import require_sent
from .._host.model.status import Status
from .._host.model.summary import summarize
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.workloads.model.pytorch import Installation
from .._resources.workloads.plan.pytorch import judge
from .._resources.workloads.system.pytorch import inspect
from .._variables import Declared, prefixed, value_of
from .model.stage import Stage
from .model.verdict import Verdict
from .model.wanted import BURN, DCGM, DCGM_SECONDS, PAIRS, SPEED, WITHIN, Acceptance
from .rules.readiness import all_reduce_floors, message_mib, obstacles
from .stages import AllReducePart, Stages
from .system import background
from .system.cards import count_errors, ports_for_nccl
from .system.multiprocessors import count_multiprocessors
from .system.network import interface_of
from .system.rejection import record_verdict, standing
from .system.watch import require_idle

_UNFIT = "It needs a host that is fit for work."
_LONGEST_WAIT = 60
_OF_A_PORT = (
    *("label", "card", "number", "kind", "active", "state", "gigabits"),
    *("model", "firmware", "address", "has_other_use"),
)


def _examine(session: Session, declared: Declared, look: Reply | None = None) -> Reply:
    """The stages that are quick, and what the controller needs to arrange the others."""
    wanted, benchmark = _parse(declared)
    session.results.update(standing(session.machine))
    host = session.observe()
    session.results["host"] = summarize(host)
    errors_at_first = count_errors(session.machine, host)
    findings, ignored = check_health(session, host), value_of(declared, "health_ignore") or []
    if not (host.working_gpus or failures(findings)):
        return {**session.results, "status": Status.SKIPPED, "msg": "No NVIDIA GPU."}
    session.results["host"] = summary = summarize_for_peers(session, host, declared)
    session.results["findings"] = [finding.describe() for finding in findings]
    if holds := load_holds(session.machine):
        session.warnings.append(holds.sentence)
    is_fit = host.answers and not failures(findings, ignored)
    _pass_gate(session, declared, look, loads=is_fit)
    require_idle(host)
    pytorch = _usable_pytorch(session, host, wanted) if wanted.pytorch and is_fit else None
    speed = measure_host(session, benchmark, {}) if is_fit else None
    if speed and not session.check_mode:  # It may be the first load that the host has ever had.
        findings = _with_earlier(check_health(session, session.observe()), findings)
        session.results["findings"] = [finding.describe() for finding in findings]
        is_fit = not failures(findings, ignored)
    address, has_dcgm = host.platform.private_ip, bool(session.machine.which("dcgmi"))
    lacks = obstacles(host, wanted, pytorch, has_dcgm=has_dcgm, interface=interface_of(address))
    rdma = read_rdma(session.machine, host)
    ports, used = compute_ports(rdma), ports_for_nccl(session.machine, rdma, wanted) if pytorch else []
    nvlinks = max((gpu["nvlinks"] or 0 for gpu in summary["gpus"]), default=0)
    # MIG without instances is worth a warning, and is no reason to reject a host that is declared so.
    is_mig_meant = {gpu["as_declared"].get("mig") for gpu in summary["gpus"] if gpu["mig"]} == {True}
    state = {
        "lacks": lacks if is_fit else dict.fromkeys((SPEED, BURN, WITHIN, DCGM, PAIRS), _UNFIT),
        "speed": speed,
        "ignored": [*ignored, "mig"] if is_mig_meant and is_fit else ignored,
        "port_errors": [errors_at_first, count_errors(session.machine, host)],
        "address": address,
        "mib": message_mib(host, wanted),
        "floors": all_reduce_floors(host, wanted, nvlinks, sum(port.gigabits for port in used if port.active)),
        "ranks": len(host.working_gpus),
        "has_rdma": bool(ports),
        **{name: getattr(wanted, name) for name in ("backend", "port", "timeout", "tolerance")},
        "longest": 2 * wanted.timeout + wanted.burn_seconds + DCGM_SECONDS.get(wanted.dcgm_level or 0, 0),
    }
    parts = {
        "serial": session.machine.value("/sys/class/dmi/id/product_serial"),
        "kernel": session.machine.value("/proc/sys/kernel/osrelease"),
        "pytorch": pytorch and pytorch.build.version,
        "gpus": [{"label": gpu.label, "address": gpu.pci_address, "uuid": gpu.uuid} for gpu in host.gpus],
        "ports": [{name: getattr(port, name) for name in _OF_A_PORT} for port in ports],
    }
    return {**session.results, "status": Status.OK, "state": state, "parts": parts, "tolerance": benchmark.tolerance}


def _start(session: Session, declared: Declared, token: str, order: Reply, look: Reply | None = None) -> Reply:
    def work(is_called_off: background.IsCalledOff) -> Reply:
        stages = Stages(session, wanted, benchmark, value_of(declared, "health_ignore") or [], is_called_off)
        try:
            if "place" in order:
                reply = stages.between_hosts(AllReducePart(**order["place"]), order["deadline"])
            else:
                reply = _alone(stages, order["stages"], order["mib"], order["floor"], multiprocessors)
            return {**reply, "port_errors": count_errors(session.machine, host)}
        finally:
            session.close()

    wanted, benchmark = _parse(declared)
    _pass_gate(session, declared, look, loads=True)
    host = session.observe()
    needs_floor = BURN in order.get("stages", ()) and benchmark.floors and host.answers
    multiprocessors = count_multiprocessors(session, host) if needs_floor else {}
    session.gpus.close()  # The work outlives this process, and needs its own way to the GPUs.
    background.launch(session.machine, token, work)
    return {}


def _collect(session: Session, _declared: Declared, token: str, seconds: float) -> Reply:
    last_call = seconds <= _LONGEST_WAIT
    result = background.collect(session.machine, token, min(seconds, _LONGEST_WAIT), last_call=last_call)
    return {"running": True} if result is None else result


def _drain(
    session: Session, declared: Declared, stage: str, inventory_name: str, progress: Reply, **_rest: Any
) -> Reply:
    """An acceptance only looks at the node."""
    options = prefixed(declared, "drain_")
    return take_look_stage(session, options, stage=stage, inventory_name=inventory_name, progress=progress)


def _record(session: Session, _declared: Declared, **verdict: Any) -> Reply:
    return dict(record_verdict(session, Verdict(**verdict)))


def _pass_gate(session: Session, declared: Declared, look: Reply | None, *, loads: bool) -> None:
    pass_gate(
        session, Verb.ACCEPT, declared, Act(interrupts=loads), SchedulerLook(**look) if look else None, OF_AN_ACCEPTANCE
    )


def _alone(
    stages: Stages, names: Sequence[str], mib: int, floor: float | None, multiprocessors: dict[str, int]
) -> Reply:
    work = {
        BURN: lambda: stages.burn(multiprocessors),
        WITHIN: lambda: stages.within_host(mib, floor),
        DCGM: stages.dcgm,
    }
    done: dict[str, Stage] = {}
    try:
        for name in (each for each in names if not stages.is_called_off()):
            done[name] = work[name]()
    except GpufleetError as error:  # What the earlier stages found still counts.
        return {"stages": done, "failed": True, "status": error.status, "msg": str(error)}
    return {"stages": done}


def _with_earlier(now: Sequence[Finding], earlier: Sequence[Finding]) -> tuple[Finding, ...]:
    still_found = {(each.check, each.target) for each in now if each.status != "pass"}
    return (*now, *(each for each in earlier if each.status != "pass" and (each.check, each.target) not in still_found))


def _parse(declared: Declared) -> tuple[Acceptance, Benchmark]:
    """Every GPU gets the built-in workload, and a new host has no baseline."""
    wanted = Acceptance(**{each.name: value_of(declared, f"accept_{each.name}") for each in fields(Acceptance)})
    shared = ("tolerance", "unsteadiness", "samples", "floors")
    options = {name: value for name, value in prefixed(declared, "benchmark_").items() if name in shared}
    return wanted, replace(parse_benchmark(options, "gpu_benchmark_"), baseline="ignore")


def _usable_pytorch(session: Session, host: Host, wanted: Acceptance) -> Installation:
    require_sent(wanted.environment)
    installation = inspect(session.machine, str(wanted.pytorch), session.timeout, wanted.environment)
    for gpu in host.working_gpus:
        verdict = judge(installation, gpu, host.driver)
        if verdict.can_run is False and (wanted.uses_gpus or verdict.cause != "no_cuda"):
            raise Refused(f"PyTorch in {wanted.pytorch} cannot run on {gpu.label}: {verdict.reason}.")
    return installation


_OPERATIONS: dict[str, Callable[..., Reply]] = {
    work.__name__[1:]: work for work in (_examine, _start, _collect, _drain, _record)
}


def perform(operation: str, **request: Any) -> Reply:
    return answer(_OPERATIONS, operation, **request)
