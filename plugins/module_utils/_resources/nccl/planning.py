"""Plans NCCL. No package manager runs unless packages are to change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._host.distribution import read_distribution, read_packages
from ..._host.machine import Machine
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.model.versions import upstream_of
from ..._host.recording import recorded
from ..._host.session import Session
from ..._packages.model import PackageRequest
from ..cuda.system import read_toolkits
from ..stack.model import Pin, is_pinned, required_foundation
from ..stack.rules import foundation_of, why_not_on
from .plan import NAMES, choose_build, cuda_of, is_whole, library_of, required_names

if TYPE_CHECKING:
    from .resource import Nccl


@recorded("nccl")
def read_nccl(machine: Machine) -> tuple[Package, ...]:
    return read_packages(machine, read_distribution(machine), NAMES)


def plan_wanted(part: Nccl, wanted: str, session: Session, host: Host, coming: Plan) -> Plan:
    installed, foundation = read_nccl(session.machine), required_foundation(host, coming, "gpu_nccl_version")
    version, _plus, named = wanted.partition("+cuda")
    if named and part.toolkit not in (None, named):
        raise Refused(f"gpu_nccl_version is for CUDA {named}, and gpu_cuda_version is {part.toolkit}. Use {version}.")
    if not (cuda := part.toolkit or named or _toolkit_at_hand(session.machine, installed)):
        raise Refused("NCCL is built for one CUDA toolkit. Set gpu_cuda_version beside gpu_nccl_version.")
    if why := why_not_on(cuda, foundation):
        if part.toolkit:
            return Plan()  # The toolkit's own plan is refused.
        raise Refused(f"NCCL {version} is for CUDA {cuda}, which {why}")
    names = required_names(read_distribution(session.machine).family)
    if is_whole(installed, names, version, cuda):
        packages, chosen = part.plan_pin_plugin(session, host), installed[0].version
    else:
        names_now = list(dict.fromkeys((*names, *(each.name for each in installed))))
        packages, chosen = _plan_packages(part, names_now, version, cuda, session, host, coming)
    if not packages.steps and is_pinned(installed, part.pin(session)):
        return packages
    return packages + Plan((Step(part.name, "pin", f"pin NCCL at {upstream_of(chosen)}", action=Pin()),))


def plan_following(part: Nccl, session: Session, host: Host, coming: Plan, *, is_ours: bool) -> Plan:
    """Nothing is asked of NCCL. Ours keeps its version, and moves to the build for a toolkit that is asked for."""
    foundation = foundation_of(host, coming)
    if foundation is None or not (is_ours or foundation.is_new):
        return Plan()
    library = library_of(read_nccl(session.machine))
    if not (library and (cuda := cuda_of(library))):
        return Plan()
    if is_ours and part.toolkit not in (None, cuda):
        return plan_wanted(part, library.upstream, session, host, coming)
    if not (why := why_not_on(cuda, foundation)):
        return Plan()
    advice = " Set gpu_cuda_version, or gpu_nccl_version to false, in a run with the tag stack." * is_ours
    said = f"The host's NCCL {library.upstream} is for CUDA {cuda}, which {why}{advice}"
    return part.plan_unfit(said, foundation, is_ours=is_ours)


def _toolkit_at_hand(machine: Machine, installed: Sequence[Package]) -> str | None:
    """Somebody else's toolkit counts last, since it is no reason to replace an NCCL that is there."""
    toolkits, library = read_toolkits(machine), library_of(installed)
    return toolkits.managed or (library and cuda_of(library)) or toolkits.linked


def _plan_packages(
    part: Nccl, names: list[str], version: str, cuda: str, session: Session, host: Host, coming: Plan
) -> tuple[Plan, str]:
    source, installed = part.source(session, host), read_nccl(session.machine)
    chosen = (
        source.choose(NAMES, coming, lambda offers: choose_build(offers, installed, names, version, cuda)) or version
    )
    step = Step(part.name, "packages", f"install NCCL {upstream_of(chosen)} for CUDA {cuda}")
    versions = dict.fromkeys(names, chosen)
    request = PackageRequest(versions, pin=versions, pin_name=part.name)
    return source.transaction(step, request, installed, NAMES.__contains__), chosen
