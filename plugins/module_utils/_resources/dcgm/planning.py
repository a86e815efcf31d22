"""Plans DCGM. No package manager runs unless packages are to change."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..._host.model.errors import Refused
from ..._host.model.host import GPU_OPERATOR, Host
from ..._host.model.plan import Plan, Step
from ..._host.model.versions import upstream_of
from ..._host.session import Session
from ..model import DcgmBefore
from ..stack.model import Pin, Transact, is_pinned, required_foundation
from ..stack.rules import foundation_of
from . import plan
from .model import GLOBS, Installation, SetService, is_member
from .system import read_dcgm

if TYPE_CHECKING:
    from .resource import Dcgm

_NOT_OURS = "gpu_dcgm_enabled is false, and DCGM runs. It is left alone, since this collection has not set it up."


def plan_wanted(part: Dcgm, session: Session, host: Host, coming: Plan) -> Plan:
    if host.driver.source == GPU_OPERATOR:
        raise Refused("The Kubernetes GPU Operator brings this host's DCGM. Unset gpu_dcgm_enabled and its version.")
    now, majors = read_dcgm(session.machine), plan.needed_majors(required_foundation(host, coming, "gpu_dcgm_enabled"))
    packages = _plan_packages(part, now, part.version, majors, session, host, coming)
    if not (host.means.has_systemd or host.is_image):
        raise Refused("DCGM's service needs systemd, which this host does not run.")
    can_start = not host.is_image and bool(host.answers or coming.renames_devices or coming.reboots)
    wanted = SetService(enabled=True, active=can_start or now.is_active)
    idle = ("DCGM does not run, since the driver does not answer.",) * (not (wanted.active or host.is_image))
    return packages + plan.plan_service(now, wanted, is_replaced=_replaces(packages)) + Plan(warnings=idle)


def plan_released(part: Dcgm, session: Session) -> Plan:
    """The packages stay."""
    now = read_dcgm(session.machine)
    if not part.pin(session):
        return Plan(warnings=(_NOT_OURS,) * now.is_active)
    return plan.plan_service(now, SetService(enabled=False, active=False)) + part.plan_pin(session, {})


def plan_following(part: Dcgm, session: Session, host: Host, coming: Plan) -> Plan:
    """Nothing is asked of DCGM. Ours keeps its version, and gets the plugins that it lacks."""
    now, foundation = read_dcgm(session.machine), foundation_of(host, coming)
    if not (foundation and now.leader and (why := plan.why_unfit(now, foundation))):
        return Plan()
    if not part.pin(session) or part.is_undoing:
        return Plan(warnings=(f"{why} Set gpu_dcgm_enabled to have it follow the driver.",))
    try:
        return _plan_packages(part, now, now.leader.upstream, plan.needed_majors(foundation), session, host, coming)
    except Refused as refusal:
        return part.plan_unfit(f"{why} {refusal}", foundation, is_ours=True)


def plan_restoring(part: Dcgm, before: DcgmBefore, session: Session, host: Host) -> Plan:
    now = read_dcgm(session.machine)
    packages = part.plan_way_back(session, host, before, now.packages, is_member, has_units=True)
    service = plan.plan_service(
        now, SetService(before["is_enabled"], before["is_active"]), is_replaced=_replaces(packages)
    )
    # A unit cannot be stopped or disabled once its package has gone.
    return packages + service if before["is_active"] else service + packages


def _plan_packages(
    part: Dcgm, now: Installation, version: str | None, majors: list[int], session: Session, host: Host, coming: Plan
) -> Plan:
    pin = part.pin(session)
    if now.leader and plan.is_whole(now, version, majors):
        chosen, packages = now.leader.version, part.plan_pin_plugin(session, host)
        others = {name: each for name, each in pin.items() if each == chosen}
    else:
        source = part.source(session, host)
        request = source.choose(GLOBS, coming, lambda offers: plan.request_for(offers, now, version, majors))
        request = request or plan.likely_request(now, version, majors)
        chosen = str(next(iter(request.install.values())))  # They all have one version.
        step, others = Step(part.name, "packages", plan.summary_of(chosen, now, majors)), dict(request.pin)
        # The plugins have no unit.
        has_units = not now.leader or any(each.version != chosen for each in now.packages)
        packages = source.transaction(step, request, now.packages, is_member, has_units=has_units)
    if packages.steps or not is_pinned(now.packages, pin):
        packages += Plan((Step(part.name, "pin", f"pin DCGM's packages at {upstream_of(chosen)}", action=Pin(others)),))
    return packages + Plan(warnings=plan.defects_of(chosen))


def _replaces(packages: Plan) -> bool:
    return any(isinstance(step.action, Transact) and step.action.replaces for step in packages.steps)
