"""Chooses DCGM's version and packages for a driver and its GPUs, and plans its service."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..._host.model.consent import DCGM_SERVICE
from ..._host.model.errors import Refused
from ..._host.model.gpu import listed
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.model.versions import in_order, upstream_of
from ..._packages.model import PackageRequest
from ..stack.model import begins_with, newest
from ..stack.rules import Foundation
from .model import CORE, FOURTH, PROPRIETARY, THIRD, Installation, SetService, lacking_plugins, plugins_for

RESOURCE = "dcgm"
_KNOWN_BAD = {"4.7.0": "DCGM 4.7.0's health watches fail on some hosts. Set gpu_dcgm_version to another."}


def needed_majors(foundation: Foundation) -> list[int]:
    """The driver's CUDA, and the last one that serves each of the GPUs."""
    return sorted({foundation.cuda_major, *map(foundation.last_major_of, foundation.architectures)})


def is_whole(now: Installation, version: str | None, majors: Sequence[int]) -> bool:
    leader = now.leader
    return bool(
        leader
        and (version is None or begins_with(leader.version, version))
        and all(each.configured and each.version == leader.version for each in now.packages)
        and not lacking_plugins((each.name for each in now.packages), majors)
    )


def why_unfit(now: Installation, foundation: Foundation) -> str | None:
    lacking = lacking_plugins((each.name for each in now.packages), needed_majors(foundation))
    if not (now.leader and lacking):
        return None
    return (
        f"DCGM {now.leader.upstream} has no plugins for CUDA {listed(map(str, lacking))}, so its diagnostics cannot "
        f"run with driver {foundation.driver}."
    )


def choose_version(offers: Sequence[Package], now: Installation, version: str | None, majors: Sequence[int]) -> str:
    """The installed one if it will do, and otherwise the newest that has these plugins."""
    names: dict[str, set[str]] = {}
    for each in (*offers, *now.packages):
        names.setdefault(each.version, set()).add(each.name)
    able = [full for full, found in names.items() if found & {CORE, THIRD} and not lacking_plugins(found, majors)]
    fitting = [full for full in able if version is None or begins_with(full, version)]
    if chosen := now.leader.version if now.leader and now.leader.version in fitting else newest(fitting):
        return chosen
    others = in_order(map(upstream_of, able))[-5:]
    raise Refused(
        f"No repository of the host offers {' '.join(filter(None, ('DCGM', version)))} with the plugins for CUDA "
        f"{listed(map(str, majors))}, which the driver and the GPUs need."
        + f" Set gpu_dcgm_version to one of {listed(others)}, in a run with the tag stack."
        * bool(others)
    )


def request_for(
    offers: Sequence[Package], now: Installation, version: str | None, majors: Sequence[int]
) -> PackageRequest:
    """Every member is named, since some come only as recommendations. What the version does not have goes."""
    chosen = choose_version(offers, now, version, majors)
    available = {each.name for each in (*offers, *now.packages) if each.version == chosen}
    present = {each.name for each in now.packages}
    plugins = f"cuda({'|'.join(map(str, majors))})(-.+)?"
    wanted = [THIRD, "dcgmi", "libdcgm", "nv-hostengine", f"{FOURTH}-(core|module-.+|{plugins})"]
    # Whoever has installed version 4 without its closed parts has chosen so.
    wanted += [f"{PROPRIETARY}(-{plugins})?"] * (PROPRIETARY in present or CORE not in present)
    needed = {name for name in available if re.fullmatch("|".join(wanted), name) and not re.search("-dbg|-debug", name)}
    return PackageRequest(
        install=dict.fromkeys(sorted(needed | (present & available)), chosen),
        remove=tuple(sorted(present - available)),
        pin=dict.fromkeys(sorted(available), chosen),
        pin_name=RESOURCE,
    )


def summary_of(chosen: str, now: Installation, majors: Sequence[int]) -> str:
    version, leader = upstream_of(chosen), now.leader
    lacking = lacking_plugins((each.name for each in now.packages), majors)
    plugins = f"plugins for CUDA {listed(map(str, majors))}"
    if leader is None:
        return f"install DCGM {version}, with its {plugins}"
    if leader.version != chosen:
        return f"replace DCGM {leader.upstream} with {version}, and its {plugins}"
    return f"add DCGM's plugins for CUDA {listed(map(str, lacking))}" if lacking else f"complete DCGM {version}"


def defects_of(chosen: str) -> tuple[str, ...]:
    return tuple(filter(None, [_KNOWN_BAD.get(upstream_of(chosen))]))


def plan_service(now: Installation, wanted: SetService, *, is_replaced: bool = False) -> Plan:
    verbs = [("enable" if wanted.enabled else "disable")] * (now.is_enabled != wanted.enabled)
    verbs += [("start" if wanted.active else "stop")] * (now.is_active != wanted.active)
    verbs += ["restart"] * (is_replaced and now.is_active and wanted.active)
    if now.is_masked and wanted.enabled:
        raise Refused(f"{DCGM_SERVICE}.service is masked. Unmask it, or unset gpu_dcgm_enabled.")
    return Plan((Step(RESOURCE, DCGM_SERVICE, f"{' and '.join(verbs)} the service", action=wanted),) if verbs else ())


def likely_request(now: Installation, version: str | None, majors: Sequence[int]) -> PackageRequest:
    """For a preview, which takes whatever is asked for to be on offer."""
    leader = now.leader
    can_stay = leader and (leader.name == CORE or not lacking_plugins([THIRD], majors))
    stays = leader and can_stay and begins_with(leader.version, version or leader.upstream)
    names = (*map(plugins_for, majors), *(each.name for each in now.packages))
    return PackageRequest(dict.fromkeys(names, leader.version if leader and stays else version or "4"))
