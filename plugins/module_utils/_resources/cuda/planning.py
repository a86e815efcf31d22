"""Plans the CUDA toolkit. No package manager runs unless packages are to change."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..._host.machine import has_file
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._packages.model import PackageRequest
from ..model import CudaBefore
from ..stack.model import required_foundation
from ..stack.rules import foundation_of, limits_of, why_not_on
from . import plan
from .model import SetLink, is_shared, metapackage, pinned_release, release_of
from .system import read_toolkits

if TYPE_CHECKING:
    from .resource import Cuda


def plan_wanted(part: Cuda, release: str, session: Session, host: Host, coming: Plan) -> Plan:
    foundation, toolkits = required_foundation(host, coming, "gpu_cuda_version"), read_toolkits(session.machine)
    plan.check_release(release, foundation)
    plan.check_host(release, toolkits)
    packages = Plan()
    if not toolkits.is_whole(release):
        source = part.source(session, host)

        def require_offer(offers: Sequence[Package]) -> None:
            if not offers:
                raise Refused(plan.not_offered(release, source.offers(["cuda-toolkit-*"]) or (), foundation))

        source.choose([metapackage(release)], coming, require_offer)
        step = Step(part.name, "packages", f"install CUDA {release}")
        request = PackageRequest({metapackage(release): None}, pin_name=part.name)
        packages = source.transaction(step, request, toolkits.packages, lambda name: release_of(name) == release)
    elif not toolkits.is_unpackaged(release):
        packages = part.plan_pin_plugin(session, host)
    limits = Plan(warnings=limits_of(release, foundation))
    return plan.plan_toolkit(release, toolkits, part.pin(session), packages, host) + limits


def plan_released(part: Cuda, session: Session, host: Host, coming: Plan) -> Plan:
    """The toolkit and the link stay."""
    steps = part.plan_pin(session, {}) + plan.plan_profile(None, read_toolkits(session.machine))
    return steps + plan_following(part, session, host, coming)


def plan_following(part: Cuda, session: Session, host: Host, coming: Plan) -> Plan:
    """Nothing is asked of the toolkit, and it still has to run."""
    foundation, pin = foundation_of(host, coming), part.pin(session)
    if foundation is None or not (pin or foundation.is_new):
        return Plan()
    toolkits = read_toolkits(session.machine)
    ours = (pinned_release(pin) or toolkits.managed) if part.wanted is None else None
    if not ((release := ours or toolkits.linked) and (why := why_not_on(release, foundation))):
        return Plan()
    advice = " Set gpu_cuda_version to one that runs, or to false, in a run with the tag stack." * bool(ours)
    return part.plan_unfit(f"The host has CUDA {release}, which {why}{advice}", foundation, is_ours=bool(ours))


def plan_compatibility(part: Cuda, session: Session, host: Host, coming: Plan) -> Plan:
    foundation = foundation_of(host, coming)
    if foundation and foundation.is_new and (why := plan.why_hidden(read_toolkits(session.machine), foundation)):
        return part.plan_unfit(why, foundation, is_ours=True)
    return Plan()


def plan_restoring(part: Cuda, before: CudaBefore, session: Session, host: Host) -> Plan:
    """Only the toolkit that the change was about. Somebody may have installed another since."""
    toolkits = read_toolkits(session.machine)
    releases = {before["asked"], toolkits.managed, pinned_release(part.pin(session))} - {None}
    has_others = any(release_of(each.name) not in (None, *releases) for each in toolkits.packages)

    def owns(name: str) -> bool:
        return release_of(name) in releases or (is_shared(name) and not has_others)

    packages = part.plan_way_back(session, host, before, toolkits.packages, owns)
    profile, link = plan.plan_profile(before["profile"], toolkits), Plan()
    # An alternative cannot lead to a folder that has gone.
    if not (before["link"] and has_file(session.machine, before["link"])):
        link = plan.plan_no_link(toolkits, host)
    elif packages.steps or profile.steps or toolkits.link != before["link"]:
        link = plan.plan_link(SetLink(before["link"], before["is_link_set"]), toolkits, host)
    return packages + link + profile
