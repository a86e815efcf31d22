"""What is downloaded before a driver is replaced, so that it can be put back."""

from __future__ import annotations

from collections.abc import Sequence

from ...._host.model.gpu import listed
from ...._host.model.host import Host
from ...._host.model.packages import Package
from ...._host.model.plan import Plan, RenamingStep
from ..model.actions import PACKAGE_CACHE, CachePackages
from ..model.system import System


def plan_way_back(host: Host, system: System, offers: Sequence[Package]) -> Plan:
    present, installed = system.driver, system.installed
    if present is None or host.driver.loaded != present.version:
        return Plan()  # Nobody wants a driver back that never ran.
    offered = {(offer.name, offer.version) for offer in offers}
    running = (each for each in installed.packages if each.serves and each.name.endswith(system.running.release))
    needed = (*(each for each in installed.members if not each.is_tool), *running)
    if gone := [each.name for each in needed if (each.name, each.version) not in offered]:
        warning = f"Driver {present.version} is no longer on offer ({listed(gone[:3])}), so it cannot be put back."
        return Plan(warnings=(warning,))
    parts = (each for each in installed.packages if each.is_versioned or each.is_follower)
    action = CachePackages(present, tuple(each for each in parts if (each.name, each.version) in offered))
    return Plan(
        (
            RenamingStep(
                "driver", "way back", f"keep the packages of {present.version} in {PACKAGE_CACHE}", action=action
            ),
        )
    )
