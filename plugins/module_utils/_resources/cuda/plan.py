"""Plans a toolkit's pin, its link and the login path, around the transaction that installs it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Difference, Plan, Step, combined
from ..._host.model.versions import in_order, numeric
from ..stack.model import Pin, RestorePin, is_pinned, when_idle
from ..stack.rules import Foundation, why_not_on
from .model import LINK, DropLink, SetLink, Toolkits, WriteProfile, folder_of, metapackage, profile_for, release_of

RESOURCE = "cuda"


def check_release(release: str, foundation: Foundation) -> None:
    if why := why_not_on(release, foundation):
        raise Refused(f"gpu_cuda_version is {release}, which {why}")


def check_host(release: str, toolkits: Toolkits) -> None:
    if toolkits.is_folder:
        raise Refused(f"{LINK} is a folder, and has to be a link. Rename it after its version, such as {LINK}-12.8.")
    if toolkits.is_whole(release) and release not in toolkits.with_nvcc:
        raise Refused(f"{metapackage(release)} is installed, but {folder_of(release)} has no nvcc. Reinstall it.")


def why_hidden(toolkits: Toolkits, foundation: Foundation) -> str | None:
    """cuda-compat's libcuda serves only a driver that is no newer than itself."""
    for folder, version in toolkits.compat.items():
        if numeric(version) < numeric(foundation.driver):
            return (
                f"{folder} is on the loader's path, and its libcuda {version} would hide that of driver "
                f"{foundation.driver}, so CUDA would not start. Remove cuda-compat, or that line in /etc/ld.so.conf.d."
            )
    return None


def not_offered(release: str, offers: Iterable[Package], foundation: Foundation) -> str:
    found = (each for offer in offers if (each := release_of(offer.name)) and offer.name == metapackage(each))
    fitting = in_order(each for each in found if not why_not_on(each, foundation))
    return f"No repository of the host offers CUDA {release}." + f" On offer: {listed(fitting)}." * bool(fitting)


def plan_toolkit(release: str, toolkits: Toolkits, pin: Mapping[str, str], packages: Plan, host: Host) -> Plan:
    """`packages` installs it. Any package of a newer toolkit takes a link that nobody has set."""
    folder, members, plan = folder_of(release), toolkits.members(release), Plan()
    if toolkits.is_unpackaged(release):
        plan = Plan((Step(RESOURCE, "pin", "remove it", action=RestorePin()),) * bool(pin))
    elif packages.steps or not is_pinned(members, pin):
        plan = Plan((Step(RESOURCE, "pin", f"pin the packages of CUDA {release}", action=Pin()),))
    if toolkits.link not in (None, folder):
        idle = combined(when_idle(step, host) for step in packages.steps)
        packages = replace(packages, steps=()) + replace(idle, deferrals=())
    if packages.steps or toolkits.link != folder or not toolkits.is_link_set:
        plan += plan_link(SetLink(folder), toolkits, host)
    return packages + plan + plan_profile(profile_for(release), toolkits)


def plan_link(action: SetLink, toolkits: Toolkits, host: Host) -> Plan:
    """A job that compiles or loads a library later would get another toolkit's."""
    if toolkits.link == action.folder:
        summary = f"keep it at {action.folder}" if action.stays else "leave it to the packages"
        return Plan((Step(RESOURCE, LINK, summary, action=action),))
    step = Step(RESOURCE, LINK, f"point the link at {action.folder}", action=action)
    difference = Difference(LINK, toolkits.link or "absent", action.folder)
    return (when_idle(step, host) if toolkits.link else Plan((step,))) + Plan(differences=(difference,))


def plan_no_link(toolkits: Toolkits, host: Host) -> Plan:
    """A toolkit's packages take their link with them."""
    if not (toolkits.linked and toolkits.is_link_set and toolkits.is_unpackaged(toolkits.linked)):
        return Plan()
    return when_idle(Step(RESOURCE, LINK, "remove the link", action=DropLink(folder_of(toolkits.linked))), host)


def plan_profile(text: str | None, toolkits: Toolkits) -> Plan:
    summary = f"put {LINK}/bin on it" if text else f"take {LINK}/bin off it"
    return Plan((Step(RESOURCE, "login path", summary, action=WriteProfile(text)),) * (text != toolkits.profile))
