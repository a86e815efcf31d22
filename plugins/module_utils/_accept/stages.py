"""The long stages on one host: the burn, an all-reduce, and DCGM's diagnostics."""

from __future__ import annotations

import contextlib
import os
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from .._benchmark.model.series import Metric, Series
from .._benchmark.model.wanted import Benchmark
from .._benchmark.rules.figures import figure
from .._benchmark.rules.judge import judge_floors, judge_siblings, judge_steadiness
from .._benchmark.rules.results import describe_series
from .._benchmark.rules.targets import choose_devices
from .._health.model.finding import HOST, Finding, failures
from .._host.model.advice import with_hosts_commands
from .._host.model.selector import parse_selector
from .._host.model.versions import numeric
from .._host.program import run_programs
from .._host.session import Session
from .._host.store import load_clocks
from .model.stage import Stage, all_reduce_result, stage
from .model.wanted import BURN, DCGM, DCGM_SECONDS, PAIRS, WITHIN, Acceptance
from .rules.burn_floor import burn_floor
from .rules.dcgm import judge_dcgm
from .system.background import IsCalledOff
from .system.cards import card_variables
from .system.network import interface_of, listen
from .system.ranks import Answer, run_ranks
from .system.watch import Watch

_BY_HAND = "Look at the kernel's log, and try the environment by hand as the user who owns it."


@dataclass(frozen=True)
class AllReducePart:
    """A host's part in an all-reduce. Every host has as many ranks, and the first one's listens."""

    position: int
    hosts: int
    # The first host's, and this one's.
    leader: str
    address: str
    port: int
    mib: int


@dataclass(frozen=True)
class Stages:
    session: Session
    wanted: Acceptance
    benchmark: Benchmark
    ignored: Sequence[str]
    is_called_off: IsCalledOff

    def burn(self, multiprocessors: Mapping[str, int]) -> Stage:
        """A device has a floor only if its shape is in `multiprocessors`."""
        watch, machine, host = Watch(self.session, self.is_called_off), self.session.machine, self.session.observe()
        (devices, unusable), seconds = choose_devices(host, parse_selector(None, "gpus")), self.wanted.burn_seconds
        if not devices:
            return stage("not_run", "It needs a GPU or a MIG instance that CUDA can use.", failures(unusable))
        # Tensor cores from before Ampere have no BF16.
        kinds = ["bfloat16" if numeric(each.gpu.compute_capability or "8") >= (8,) else "float16" for each in devices]
        ranks = [
            ({"work": "burn", "dtype": kind, "seconds": seconds}, {"CUDA_VISIBLE_DEVICES": device.uuid})
            for device, kind in zip(devices, kinds)
        ]
        answers = run_ranks(machine, self.wanted, ranks, seconds + self.wanted.timeout, watch)
        findings, measured, clocks = watch.findings(BURN, self.ignored), [], load_clocks(machine, host.boot_id)
        findings += failures(unusable)
        for device, kind, answer in zip(devices, kinds, answers):
            if answer.problem:
                findings.append(Finding(BURN, device.label, "failure", f"{device.label}: {answer.problem}", _BY_HAND))
            else:
                floor = burn_floor(device, multiprocessors.get(device.shape), clocks.get(device.gpu.pci_address))
                measured.append(Series(device, Metric(f"{kind}_matmul", "TFLOPS"), tuple(answer.samples), floor=floor))
        judged = judge_siblings(measured, self.wanted.tolerance, clocks) + judge_floors(measured, "failure")
        judged += judge_steadiness(measured, self.benchmark.unsteadiness)
        results = [
            {**describe_series(each, host, BURN, clocks), "temperature": watch.hottest.get(each.device.gpu.label)}
            for each in measured
        ]
        heat = f" The hottest GPU reached {max(watch.hottest.values())} C." if watch.hottest else ""
        findings += [each for each in judged if each.status != "pass"]
        return stage("pass", f"Every matrix product of {seconds} s was right.{heat}", findings, results)

    def within_host(self, mib: int, floor: float | None) -> Stage:
        alone = AllReducePart(0, 1, "127.0.0.1", "127.0.0.1", 0, mib)
        answer, findings = self._all_reduce(WITHIN, alone, self.wanted.timeout)
        host = self.session.observe()
        advice = with_hosts_commands(
            "Look at `nvidia-smi nvlink -s`, `nvidia-smi topo -m` and Fabric Manager's log.", host
        )
        if answer.problem:
            message = f"The all-reduce among the host's GPUs failed. {answer.problem}"
            return stage("failure", "", [Finding(WITHIN, HOST, "failure", message, advice), *findings])
        median = statistics.median(answer.samples)
        said = f"An all-reduce of {mib} MiB among the host's GPUs reached {figure(median, 'GB/s')}"
        if floor and median < floor:
            findings.append(Finding(WITHIN, HOST, "failure", f"{said}, below its floor of {figure(floor)}.", advice))
        kind = repr((sorted(host.device_ids), len(host.gpus), host.platform.name, host.platform.instance_type, mib))
        result = all_reduce_result("all_reduce", "all GPUs", answer.samples, floor)
        return stage("pass", f"{said}.", findings, [{**result, "kind": kind}])

    def between_hosts(self, place: AllReducePart, deadline: int) -> dict[str, Any]:
        """The controller judges it, since one host cannot tell whose fault a bad figure is."""
        answer, findings = self._all_reduce(PAIRS, place, deadline)
        return {**asdict(answer), "findings": [finding.describe() for finding in findings]}

    def dcgm(self) -> Stage:
        watch, level = Watch(self.session, self.is_called_off, with_dcgm=True), self.wanted.dcgm_level or 1
        argv = [str(self.session.machine.which("dcgmi")), "diag", "-r", str(level), "-j"]
        how = {"env": {**os.environ, "LC_ALL": "C"}}
        with run_programs([(argv, how)], DCGM_SECONDS[level], watch) as (program,):
            findings = watch.findings(DCGM, self.ignored)
            if program.was_stopped:
                findings.append(Finding(DCGM, HOST, "failure", f"dcgmi {program.ending()}.", "Run it by hand."))
                return stage("failure", "", findings)
            judged = judge_dcgm(program.lines().read(), program.exit_status or 0, level)
        return stage(judged["status"], judged["message"], [*(Finding(**f) for f in judged["findings"]), *findings])

    def _all_reduce(self, name: str, place: AllReducePart, deadline: int) -> tuple[Answer, list[Finding]]:
        watch, interface = Watch(self.session, self.is_called_off), interface_of(place.address)
        host = self.session.observe()
        uuids = [str(gpu.uuid) for gpu in host.working_gpus]
        devices: Sequence[int | None] = range(len(uuids)) if self.wanted.uses_gpus else [None]
        environment = {
            "CUDA_VISIBLE_DEVICES": ",".join(uuids) if self.wanted.uses_gpus else "",
            "GLOO_SOCKET_IFNAME": str(interface),
            "NCCL_SOCKET_IFNAME": f"={interface}",
            "NCCL_SOCKET_FAMILY": "AF_INET",
            "NCCL_RAS_ENABLE": "0",
            "NCCL_DEBUG": "INFO",
            # /etc/nccl.conf could send the log elsewhere, or leave the network out of it.
            "NCCL_DEBUG_FILE": "",
            "NCCL_DEBUG_SUBSYS": "INIT,NET",
            **card_variables(self.session.machine, host, self.wanted),
        }
        request = {"work": "all_reduce", "backend": self.wanted.backend, "mib": place.mib}
        request.update(ranks=place.hosts * len(devices), address=place.leader, port=place.port)
        with contextlib.ExitStack() as stack:
            if place.position == 0:
                listener = stack.enter_context(listen(place.address, place.port))
                request.update(listener=listener.fileno(), port=listener.getsockname()[1])
            ranks = [
                ({**request, "rank": place.position * len(devices) + local, "device": device}, environment)
                for local, device in enumerate(devices)
            ]
            answers = run_ranks(self.session.machine, self.wanted, ranks, deadline, watch)
        # The rank that broke says more than those that were stopped because of it.
        telling = min(answers, key=lambda each: (not each.wrong, not each.problem, each.stopped))
        return telling, watch.findings(name, self.ignored)
