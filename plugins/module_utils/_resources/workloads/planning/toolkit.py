"""Asks the package manager what installing the container toolkit would take."""

from __future__ import annotations

from dataclasses import replace

from ...._host.model.errors import Refused
from ...._host.model.host import Host
from ...._host.model.packages import Installed
from ...._host.model.plan import Difference, Plan, Step
from ...._host.model.versions import upstream_of
from ...._packages.repositories import Repositories
from ...._packages.repository import fetch_repository
from ..model.actions import InstallToolkit
from ..model.containers import TOOLKIT, TOOLKIT_PACKAGES
from ..model.wanted import CONTAINERS, WantedContainers
from ..plan.containers import review_toolkit, toolkit_request
from ..system import toolkit_pin


def plan_toolkit(
    host: Host, wanted: WantedContainers, installed: Installed, repositories: Repositories
) -> tuple[Step, Plan]:
    distribution, present = repositories.distribution, installed.get(TOOLKIT)
    if distribution.family is None:
        raise Refused(f"{TOOLKIT} is installed with apt or dnf, and {distribution.name} has neither.")
    if present and wanted.toolkit_version in (None, present.upstream):
        raise Refused(f"{TOOLKIT} {present.upstream} is installed, but its programs are missing. Reinstall it.")
    if present and present.held:
        raise Refused(f"{TOOLKIT} is held at {present.upstream}. Release it with `apt-mark unhold`.")
    if wanted.pins_driver and not (host.answers or (host.is_image and installed.pinned)):
        return Step(CONTAINERS, TOOLKIT, "install it, after the driver"), Plan(provisional=True)
    if repositories.machine.is_snapshot:
        return Step(CONTAINERS, TOOLKIT, f"install {wanted.toolkit_version or 'the newest version'}"), Plan(
            provisional=True
        )
    manager = repositories.manager
    offers, warnings = manager.offers()
    if not any(offer.name == TOOLKIT for offer in offers):
        _check_repository_is_harmless(wanted, installed, warnings)
        manager.try_repository(fetch_repository(distribution, wanted.repository))
        offers, warnings = manager.offers()
    request = toolkit_request(wanted.toolkit_version, offers, installed)
    if toolkit_pin.is_pinned(repositories.machine, distribution):
        request = replace(request, unlock=TOOLKIT_PACKAGES)
    changes = manager.simulate(request)
    review_toolkit(changes or ())
    simulated = (upstream_of(change.after or "") for change in changes or () if change.name == TOOLKIT)
    version = next(simulated, wanted.toolkit_version or "the newest version")
    summary = (f"add the repository {manager.trial.url}, and " if manager.trial else "") + f"install {version}"
    difference = Difference(TOOLKIT, present.upstream if present else "absent", version)
    details = Plan(warnings=warnings, differences=(difference,), provisional=changes is None)
    return Step(CONTAINERS, TOOLKIT, summary, action=InstallToolkit(request)), details


def _check_repository_is_harmless(wanted: WantedContainers, installed: Installed, warnings: tuple[str, ...]) -> None:
    """NVIDIA's repository also has drivers, which the next upgrade would put in place of an unpinned one."""
    if warnings:
        raise Refused(f"No repository that answered offers {TOOLKIT}. {' '.join(warnings)}")
    if installed.version and not (installed.pinned or wanted.pins_driver):
        raise Refused(
            f"No repository of the host offers {TOOLKIT}, and adding NVIDIA's would expose the unpinned driver to "
            'upgrades. Set gpu_driver_version ("installed" freezes it), or add the toolkit\'s own repository.'
        )
