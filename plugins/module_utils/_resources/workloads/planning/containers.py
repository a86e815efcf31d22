"""Plans the container toolkit and the runtimes. No package manager runs unless the toolkit is to change."""

from __future__ import annotations

from ...._host.distribution import read_distribution, read_installed
from ...._host.machine import Machine, has_program
from ...._host.model.consent import Consent
from ...._host.model.errors import Refused
from ...._host.model.host import GPU_OPERATOR, Host
from ...._host.model.packages import Installed
from ...._host.model.plan import Plan, combined
from ...._packages.repositories import Repositories
from ..model.containers import LEFT_TO_THE_OPERATOR, TOOLKIT
from ..model.wanted import RUNTIMES, WantedContainers
from ..plan.containers import guard_reload, plan_runtime
from ..system.containers import CONFIG_FILES, is_installed, read_runtime, running_containers

_TOOLKIT_PROGRAMS = ("nvidia-ctk", "nvidia-container-runtime-hook")


def repositories_for(machine: Machine, wanted: WantedContainers) -> Repositories:
    return Repositories(machine, read_distribution(machine), wanted.repository)


def plan_containers(host: Host, wanted: WantedContainers, consent: Consent, repositories: Repositories) -> Plan:
    try:
        return _plan(host, wanted, consent, repositories)
    except Refused as refusal:
        return Plan(refusals=(str(refusal),))


def record_containers(machine: Machine) -> None:
    for program in _TOOLKIT_PROGRAMS:
        has_program(machine, program)
    for name in RUNTIMES:
        if is_installed(machine, name) and name in CONFIG_FILES:
            read_runtime(machine, name)


def _plan(host: Host, wanted: WantedContainers, consent: Consent, repositories: Repositories) -> Plan:
    if host.driver.source == GPU_OPERATOR:
        raise Refused(LEFT_TO_THE_OPERATOR)
    machine = repositories.machine
    names = _runtime_names(machine, wanted)
    absent = not all(has_program(machine, program) for program in _TOOLKIT_PROGRAMS)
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
    if machine.is_snapshot and (plan.steps or installing) and any(each.active for each in runtimes):
        plan += Plan(provisional=True)  # What a step interrupts depends on the containers that run then.
    if not installing:
        return plan
    from .toolkit import plan_toolkit

    step, details = plan_toolkit(host, wanted, installed, repositories)
    return guard_reload(step, containers, consent) + details + plan


def _runtime_names(machine: Machine, wanted: WantedContainers) -> tuple[str, ...]:
    if wanted.runtimes is None:
        # Docker brings a containerd along, whose configuration it does not use.
        return tuple(name for name in CONFIG_FILES if is_installed(machine, name))[:1]
    if lacking := [name for name in wanted.runtimes if not is_installed(machine, name)]:
        raise Refused(f"gpu_containers_runtimes names {lacking[0]}, which is not installed. Install it first.")
    return wanted.runtimes
