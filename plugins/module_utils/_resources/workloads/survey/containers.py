"""Plans the container toolkit and the runtimes. No package manager runs unless the toolkit is to change."""

from __future__ import annotations

from dataclasses import replace

from ...._host.machine import Machine
from ...._host.model.consent import Consent
from ...._host.model.errors import Refused
from ...._host.model.host import Host
from ...._host.model.plan import Difference, Plan, Step, combined
from ...driver.model.packages import Installed
from ...driver.model.versions import upstream_of
from ...driver.repositories import Repositories
from ...driver.system.packages.repository import fetch_repository
from ...driver.system.system import read_distribution, read_installed
from ..model.actions import InstallToolkit
from ..model.containers import TOOLKIT, TOOLKIT_PACKAGES
from ..model.wanted import CONTAINERS, WantedContainers
from ..plan.containers import guard_reload, plan_runtime, review_toolkit, toolkit_request
from ..system import toolkit_pin
from ..system.containers import CONFIG_FILES, is_installed, read_runtime, running_containers


def repositories_for(machine: Machine, wanted: WantedContainers) -> Repositories:
    return Repositories(machine, read_distribution(machine), wanted.repository)


def plan_containers(host: Host, wanted: WantedContainers, consent: Consent, repositories: Repositories) -> Plan:
    try:
        return _plan(host, wanted, consent, repositories)
    except Refused as refusal:
        return Plan(refusals=(str(refusal),))


def _plan(host: Host, wanted: WantedContainers, consent: Consent, repositories: Repositories) -> Plan:
    machine = repositories.machine
    names = _runtime_names(machine, wanted)
    absent = not all(machine.which(program) for program in ("nvidia-ctk", "nvidia-container-runtime-hook"))
    runtimes = [read_runtime(machine, name) for name in names if name in CONFIG_FILES]
    installed = read_installed(machine, repositories.distribution) if absent or wanted.toolkit_version else Installed()
    present = installed.get(TOOLKIT)
    installing = absent or wanted.toolkit_version not in (None, present and present.upstream)
    containers = (
        running_containers(machine)
        if installing or any(each.active and (each.outdated or not each.configured) for each in runtimes)
        else ()
    )
    plan = combined(plan_runtime(runtime, host, containers, consent, new_toolkit=absent) for runtime in runtimes)
    if not installing:
        return plan
    step, details = _plan_toolkit(host, wanted, installed, repositories)
    return guard_reload(step, containers, consent) + details + plan


def _runtime_names(machine: Machine, wanted: WantedContainers) -> tuple[str, ...]:
    if wanted.runtimes is None:
        # Docker brings a containerd along, whose configuration it does not use.
        return tuple(name for name in CONFIG_FILES if is_installed(machine, name))[:1]
    if lacking := [name for name in wanted.runtimes if not is_installed(machine, name)]:
        raise Refused(f"gpu_containers_runtimes names {lacking[0]}, which is not installed. Install it first.")
    return wanted.runtimes


def _plan_toolkit(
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
