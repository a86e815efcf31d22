"""Whether a scheduler can start work on this host."""

from __future__ import annotations

from ..._host.holders import list_pids
from ..._host.machine import Machine
from ..._host.model.plan import Plan

# By the name of the process. The last three have a kubelet built in.
_DAEMONS = {
    "slurmd": "Slurm",
    **dict.fromkeys(("sbatchd", "lim"), "LSF"),
    "pbs_mom": "PBS",
    "sge_execd": "Grid Engine",
    "condor_startd": "HTCondor",
    **dict.fromkeys(("kubelet", "k3s-agent", "k3s-server", "kubelite"), "Kubernetes"),
}


def refuse_undrained(machine: Machine) -> Plan:
    """For an interrupting change with no gpu_drain_method."""
    names = {machine.value(f"/proc/{pid}/comm") for pid in list_pids(machine)}
    refusals = [
        f"{scheduler} runs on this host ({name}), and the change would interrupt its work. Set gpu_drain_method, "
        "to none if the host is to stay in service."
        for name, scheduler in _DAEMONS.items()
        if name in names
    ]
    return Plan(refusals=tuple(refusals[:1]))
