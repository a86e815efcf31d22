"""Writes the files that name a host's devices. It runs in modules and, with no Ansible, at boot."""

from __future__ import annotations

from ...._host.model.errors import GpufleetError
from ...._host.model.host import Host
from ...._host.model.plan import Plan, Step
from ...._host.session import Session
from ..model import actions
from ..model.containers import CDI_SPEC
from ..model.devices import devices_of
from ..model.wanted import CDI, WantedHandover
from ..plan.cdi import why_not_current
from ..planning.device_files import TITLES, minors_for, plan_files
from ..system import cdi, record
from ..system.capabilities import make_device_files


def refresh_handover(session: Session) -> None:
    """Make what the host was set up to have name the live devices. The caller holds the lock."""
    if session.check_mode or not (tracked := record.load_tracked(session.machine)):
        return
    host = session.observe()
    problems = []
    # One that fails must not leave the others stale.
    for resource in tracked:
        try:
            converge_files(session, host, resource, WantedHandover())
        except GpufleetError as error:
            problems.append(f"Could not refresh {TITLES[resource]}. {error}")
    if problems:
        raise GpufleetError(" ".join(problems))


def refresh_or_warn(session: Session) -> None:
    """After another change, whose outcome a failure here must not hide. The next plan shows the files as stale."""
    try:
        refresh_handover(session)
    except GpufleetError as error:
        session.warnings.append(str(error))


def converge_files(session: Session, host: Host, resource: str, wanted: WantedHandover) -> None:
    """The caller holds the lock."""
    machine = session.machine

    def plan() -> Plan:
        return plan_files(machine, host, resource, wanted, record.load_tracked(machine))

    if resource == CDI and wanted.settings(CDI, record.load_tracked(machine)) is not None:
        cdi.wait_for_nvidia_refresh(machine)
    # Not session.admit: it would forget a reboot that the caller's own change waits for.
    todo = plan()
    session.warnings += todo.warnings
    todo.raise_if_blocked()
    session.differences += todo.differences
    for step in todo.steps:
        if not session.check_mode:
            _take(session, host, step)
        session.steps.append(step)
    if todo.steps and not session.check_mode and (left := plan().steps):
        raise GpufleetError(f"The host does not show what was written. Still to do: {left[0].summary}.")


def _take(session: Session, host: Host, step: Step) -> None:
    machine, action = session.machine, step.action
    if isinstance(action, actions.WriteFiles):
        for path, text in action.contents.items():
            if text is None:
                machine.remove(path)
            elif action.shared:
                machine.rewrite(path, text)
            else:
                machine.write(path, text)
    elif isinstance(action, actions.MakeDeviceFiles):
        make_device_files(machine, action.capabilities)
    elif isinstance(action, actions.GenerateCdi):
        _generate_cdi(session, host)
    elif isinstance(action, actions.Track):
        record.track(machine, step.resource, action.settings)


def _generate_cdi(session: Session, host: Host) -> None:
    """The new specification is checked before it replaces the old one."""
    machine, devices = session.machine, devices_of(host).values()
    text = cdi.generate_spec(machine, session.timeout)
    if why := why_not_current(cdi.parse_spec(machine, CDI_SPEC, text), host, devices, minors_for(machine, devices)):
        raise GpufleetError(f"nvidia-ctk did not generate a usable CDI specification: {why}. {CDI_SPEC} is unchanged.")
    machine.write(CDI_SPEC, text)
