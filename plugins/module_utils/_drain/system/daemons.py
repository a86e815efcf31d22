"""Whether a scheduler can start work on this host."""

from __future__ import annotations

from ..._host.holders import list_pids
from ..._host.machine import Machine
from ..._host.recording import recorded

# By the name of the process. The last three have a kubelet built in.
_DAEMONS = {
    "slurmd": "Slurm",
    **dict.fromkeys(("sbatchd", "lim"), "LSF"),
    "pbs_mom": "PBS",
    "sge_execd": "Grid Engine",
    "condor_startd": "HTCondor",
    **dict.fromkeys(("kubelet", "k3s-agent", "k3s-server", "kubelite"), "Kubernetes"),
}


@recorded("scheduler", assume=None)
def running_scheduler(machine: Machine) -> tuple[str, str] | None:
    """Its title, and the name of its process."""
    names = {machine.value(f"/proc/{pid}/comm") for pid in list_pids(machine)}
    return next(((title, name) for name, title in _DAEMONS.items() if name in names), None)
