"""Plans that need more of the host than its GPUs."""

from __future__ import annotations

from ..._host.machine import Machine
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from .model import Layout
from .owners import other_mig_owners
from .plan.steps import entries_by_gpu


def check_mig_owners(machine: Machine, host: Host, layout: Layout, ignore_gpu_operator: bool) -> Plan:
    """Asking for MIG off on GPUs that have no MIG fights nobody."""
    if all(gpu.mig.current is None and not entry.enabled for gpu, entry in entries_by_gpu(host, layout)):
        return Plan()
    return Plan(refusals=other_mig_owners(machine, ignore_gpu_operator=ignore_gpu_operator))
