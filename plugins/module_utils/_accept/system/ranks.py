"""Starts processes of the operator's PyTorch, never as root, and reads their answers."""

from __future__ import annotations

import contextlib
import inspect
import json
import re
import resource
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..._host.driver_files import job_environment
from ..._host.machine import Machine
from ..._host.program import Program, run_programs
from ..._resources.workloads.system.pytorch import find_interpreter, unprivileged
from ..model.wanted import Acceptance
from ..rules.nccl_log import network_of
from . import rank
from .watch import Watch

_SOURCE = inspect.getsource(rank)


@dataclass(frozen=True)
class Answer:
    samples: list[float] = field(default_factory=list)
    # Whole sentences. With `stopped`, the process was still at work.
    problem: str | None = None
    stopped: bool = False
    network: str | None = None
    wrong: bool = False


def run_ranks(
    machine: Machine,
    wanted: Acceptance,
    ranks: Sequence[tuple[Mapping[str, Any], Mapping[str, str]]],
    deadline: int,
    watch: Watch,
) -> list[Answer]:
    """Each rank is its request and its own environment variables."""
    program = machine.path(find_interpreter(machine, str(wanted.pytorch)))
    identity, commands = unprivileged(program), []
    with contextlib.suppress(ValueError, OSError):  # RDMA pins memory, and the ranks inherit this limit.
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    given = {**identity["env"], "CUDA_MPS_PIPE_DIRECTORY": "/nonexistent", **(wanted.environment or {})}

    def reason_to_stop(programs: Sequence[Program]) -> str | None:
        is_broken = "rank" in ranks[0][0] and any(each.exit_status for each in programs)
        return "was stopped, since another had failed" if is_broken else watch(programs)

    with job_environment(machine, given) as environment:
        for request, own in ranks:
            inherited = [request["listener"]] if request.get("rank") == 0 else []
            # NCCL never flushes its log, and -u also takes the buffer from C's stdout.
            argv = [str(program), "-Bu", "-c", _SOURCE, json.dumps({**request, "deadline": deadline + 5})]
            commands.append((argv, {**identity, "env": {**environment, **own}, "cwd": "/", "pass_fds": inherited}))
        with run_programs(commands, deadline, reason_to_stop) as programs:
            return [_answer(each) for each in programs]


def _answer(program: Program) -> Answer:
    log = program.lines().read()
    said, network = re.search(f"^{rank.MARK}(.*)", log, re.M), network_of(log)
    if not said:
        errors = re.findall("NCCL WARN .*", log) or re.findall(r"^(?:\[rank\d+\]: )?[\w.]*Error\b.*", log, re.M)
        words = f"It said: {errors[0][:300]!r}" if errors else "" if program.was_stopped else program.last_words()
        problem = f"PyTorch {program.ending() or 'gave no result'}. {words}".strip()
        return Answer([], problem, program.was_stopped, network)
    result = json.JSONDecoder().raw_decode(said[1])[0]
    wrong = f"{result['wrong']} of {result['checked']} results were wrong." if result["wrong"] else None
    return Answer(result["samples"], wrong, network=network, wrong=bool(wrong))
