"""The RDMA cards in an acceptance: which of them NCCL gets, and their error counters."""

from __future__ import annotations

import time

from ..._health.model.rdma import Port, Rdma
from ..._health.rules.cards import compute_ports
from ..._health.rules.port_errors import ErrorCounts, error_counts
from ..._health.system.rdma import read_rdma
from ..._host.machine import Machine
from ..._host.model.host import Host
from ..._resources.workloads.system.pytorch import find_interpreter, unprivileged
from ..model.wanted import Acceptance
from ..rules.nccl_cards import HCA, named_in, naming, selected_by


def count_errors(machine: Machine, host: Host) -> ErrorCounts:
    return error_counts(compute_ports(read_rdma(machine, host)), time.monotonic())


def card_variables(machine: Machine, host: Host, wanted: Acceptance) -> dict[str, str]:
    names = naming(compute_ports(read_rdma(machine, host)))
    return {HCA: names} if names and _named_by_operator(machine, wanted) is None else {}


def ports_for_nccl(machine: Machine, rdma: Rdma, wanted: Acceptance) -> list[Port]:
    own, names = compute_ports(rdma), _named_by_operator(machine, wanted)
    if names is None or not naming(own):
        return own
    named = [port for port in selected_by(names, rdma.ports) if port.active]
    return [port for port in named if port in own] or named


def _named_by_operator(machine: Machine, wanted: Acceptance) -> str | None:
    """In NCCL's own order: the variable, the user's file, and the system's."""
    given = dict(wanted.environment or {})
    if HCA in given:
        return given[HCA]
    identity = unprivileged(machine.path(find_interpreter(machine, str(wanted.pytorch))))
    files = (given.get("NCCL_CONF_FILE") or f"{identity['env'].get('HOME', '')}/.nccl.conf", "/etc/nccl.conf")
    return next((names for file in files if (names := named_in(machine.read(file) or "")) is not None), None)
