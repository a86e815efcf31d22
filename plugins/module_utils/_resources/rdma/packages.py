"""Plans the distribution's RDMA libraries and tools. DOCA's, OFED's and EFA's are never installed or replaced."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection

from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._packages.model import PackageRequest
from ..stack.source import Source
from .model import RESOURCE, RdmaState

# As in 2307mlnx47-1 and 2510.0.11-1. rdma-core's own versions have two digits.
_OF_NVIDIA = re.compile(r"(\d+:)?\d{4}(mlnx|\.\d+\.\d+-)")
_RENAMES = "rdma-core may rename the RDMA cards at the next boot, as from mlx5_0 to ibp24s0. Check NCCL_IB_HCA then."
_OF_FABRIC_MANAGER = "infiniband-diags"


def plan_install(state: RdmaState, source: Callable[[], Source]) -> Plan:
    if state.vendor:
        lack = f"The host has {state.vendor}, which is left as it is, but no ibv_devices. Finish installing it."
        return Plan(shortfalls=() if state.has_tools else (lack,))
    step = Step(RESOURCE, "packages", f"install {listed(state.lacking)}")
    offers, request = source().offers(state.lacking), PackageRequest(dict.fromkeys(state.lacking))
    if offers is not None and (absent := sorted(set(state.lacking) - {each.name for each in offers})):
        raise source().refusal(f"No repository of the host offers {listed(absent)}, which gpu_rdma_enabled needs.")
    plan = source().transaction(step, request, (), lambda _name: False, has_units="rdma-core" in state.lacking)
    if theirs := [each.target for each in plan.differences if _OF_NVIDIA.match(each.after)]:
        raise Refused(
            f"A repository of the host would give DOCA's {listed(theirs)}. Install DOCA yourself, or disable it."
        )
    return plan + Plan(warnings=(_RENAMES,) * (state.has_cards and "rdma-core" in state.lacking))


def plan_removal(host: Host, state: RdmaState, earlier: Collection[str], source: Callable[[], Source]) -> Plan:
    """Of those that the change has added. What cannot go does not keep the rest from being undone."""
    manages_switches = host.fabric.required and not host.fabric.nvswitches and host.driver.library
    added = tuple(name for name in state.packages if name not in (*earlier, manages_switches and _OF_FABRIC_MANAGER))
    if state.vendor or not added:
        return Plan()
    step, present = (
        Step(RESOURCE, "packages", f"remove {listed(added)}"),
        [Package(name, "installed") for name in added],
    )
    try:
        request = PackageRequest(remove=added)
        return source().transaction(step, request, present, added.__contains__, has_units="rdma-core" in added)
    except Refused as refusal:
        return Plan(warnings=(f"The RDMA packages stay. {refusal}",))
