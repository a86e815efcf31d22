"""Installs the container toolkit, and adds it to the runtimes."""

from __future__ import annotations

import contextlib

from ...._host import systemd
from ...._host.machine import Machine
from ...._host.model.consent import Consent
from ...._host.model.errors import GpufleetError
from ...._host.model.host import Host
from ...._host.model.plan import Plan
from ...._host.session import Session
from ...._packages.repositories import Repositories
from ..model.actions import ConfigureRuntime, InstallToolkit
from ..model.wanted import WantedContainers
from ..planning.containers import plan_containers
from ..system import toolkit_pin
from ..system.containers import CONFIG_FILES, is_configured, mark_outdated


def take_containers(
    session: Session, host: Host, plan: Plan, wanted: WantedContainers, consent: Consent, repositories: Repositories
) -> None:
    """The caller holds the lock."""
    if not session.admit(plan):
        return
    for step in plan.steps:
        if isinstance(step.action, ConfigureRuntime) and step.action.restart:
            mark_outdated(session.machine, step.action.name)
    for step in plan.steps:
        if isinstance(step.action, InstallToolkit):
            manager = repositories.manager
            manager.download(step.action.request)
            manager.wait_for_lock()
            session.steps.append(step)
            manager.add_repository()
            manager.transact(step.action.request)
            if toolkit_pin.is_pinned(session.machine, repositories.distribution):
                toolkit_pin.pin(session.machine, repositories.distribution)
        elif isinstance(step.action, ConfigureRuntime):
            session.steps.append(step)
            _configure(session.machine, step.action)
    left = plan_containers(host, wanted, consent, repositories)
    if unmet := [*left.refusals, *(f"{step.target}: {step.summary}." for step in left.steps)]:
        raise GpufleetError(f"The host does not show what was done. Still to do: {' '.join(unmet)}")


def _configure(machine: Machine, action: ConfigureRuntime) -> None:
    name = action.name
    before = {path: machine.read_bytes(path) if machine.exists(path) else None for path in CONFIG_FILES[name]}
    try:
        if not is_configured(machine, name):
            machine.run(["nvidia-ctk", "runtime", "configure", f"--runtime={name}"]).check()
        if action.restart:
            systemd.control(machine, "restart", name)
    except GpufleetError as error:
        _put_back(machine, before)
        outcome = f"The configuration of {name} is as it was."
        if action.restart and not _starts(machine, name):
            outcome += f" It does not start with that either: see `journalctl -u {name}`."
        raise GpufleetError(f"{error} {outcome}") from error


def _put_back(machine: Machine, before: dict[str, bytes | None]) -> None:
    for path, content in before.items():
        if content is None:
            machine.remove(path)
        else:
            machine.write(path, content, as_it_is=True, private=True)  # It may hold a registry's password.


def _starts(machine: Machine, name: str) -> bool:
    # The failed attempts may have used up the unit's limit of starts.
    machine.run(["systemctl", "reset-failed", f"{name}.service"])
    with contextlib.suppress(GpufleetError):
        systemd.control(machine, "start", name)
    return systemd.is_active(machine, name)
