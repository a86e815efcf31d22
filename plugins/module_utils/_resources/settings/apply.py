"""Applies settings, and puts the earlier values back if one fails."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from typing import Any, cast

from ..._host import store, systemd
from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import COMPUTE_MODES
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._saved.state import saved_settings
from . import daemon
from .model import DEFAULT, SettingsEntry, settings_entry
from .plan import SetSetting, plan_settings


def converge_settings(session: Session, host: Host, entries: Sequence[SettingsEntry]) -> None:
    """The caller holds the lock."""
    plan = plan_settings(host, entries, store.load_clocks(session.machine, host.boot_id))
    take_settings(session, host, daemon.with_daemon(session.machine, host, plan), entries)


def take_settings(session: Session, host: Host, plan: Plan, entries: Sequence[SettingsEntry]) -> None:
    if not session.admit(plan):
        return
    done: list[Step] = []
    try:
        if daemon.START in plan.steps:
            _start_daemon(session, host, plan)
        for step in (each for each in plan.steps if isinstance(each.action, SetSetting)):
            _write(session, host, step, cast(SetSetting, step.action).value)
            done.append(step)
        if daemon.STOP in plan.steps:
            _stop_daemon(session)
        session.gpus.close()  # A setting counts only if it outlasts our own hold on the GPU.
        left = plan_settings(session.observe(), entries, store.load_clocks(session.machine, host.boot_id))
        if left.steps or left.refusals:
            unmet = [*(f"{step.target}: {step.summary}." for step in left.steps), *left.refusals]
            raise GpufleetError(f"The driver accepted settings that it does not report back. {' '.join(unmet)}")
    except GpufleetError as error:
        done = [step for step in reversed(done) if not _undo(session, host, step)]
        if daemon.START in plan.steps and not done and not any(gpu.settings.persistence_mode for gpu in host.gpus):
            with contextlib.suppress(GpufleetError):
                _stop_daemon(session)
        stays = "; ".join(f"{step.target}: {step.summary}" for step in done)
        outcome = f"These could not be undone: {stays}." if done else "The earlier settings are back."
        raise GpufleetError(f"{error} {outcome}") from error
    finally:
        session.steps += done


def _start_daemon(session: Session, host: Host, plan: Plan) -> None:
    """It gives every GPU the mode of its own options, so what nobody has asked to change is put back."""
    machine, locked = session.machine, store.load_clocks(session.machine, host.boot_id)
    try:
        systemd.control(machine, "start", daemon.DAEMON)
    except GpufleetError as error:
        session.warnings.append(f"Persistence mode is set the deprecated way, since its daemon did not start: {error}")
        return
    machine.write(daemon.STARTED_BY_US, "")
    session.steps.append(daemon.START)
    now, asked = session.observe(), daemon.modes_set_by(plan.steps)
    for gpu in (each for each in host.gpus if not (each.error or each.pci_address in asked)):
        address, was_on = gpu.pci_address, gpu.settings.persistence_mode
        if was_on is None or now.gpu_at(address).settings.persistence_mode == was_on:
            continue
        session.gpus.open().set_persistence_mode(address, was_on)
        if was_on:  # It may have lost its other settings in between.
            store.forget_clocks(machine, address)
            converge_settings(session, session.observe(), [settings_entry(address, saved_settings(gpu, locked))])


def _stop_daemon(session: Session) -> None:
    if session.machine.exists(daemon.STARTED_BY_US):
        systemd.control(session.machine, "stop", daemon.DAEMON)
        session.machine.remove(daemon.STARTED_BY_US)
        session.steps.append(daemon.STOP)


def _undo(session: Session, host: Host, step: Step) -> bool:
    before = cast(SetSetting, step.action).before
    try:
        _write(session, host, step, DEFAULT if before is None else before)
    except GpufleetError:
        return False
    return True


def _write(session: Session, host: Host, step: Step, value: Any) -> None:
    action = cast(SetSetting, step.action)
    argument = value
    if action.name == "compute_mode":
        argument = next(number for number, name in COMPUTE_MODES.items() if name == value)
    elif value == DEFAULT:
        argument = None
    try:
        getattr(session.gpus.open(), f"set_{action.name}")(action.address, argument)
    except GpufleetError as error:
        raise GpufleetError(f"{step.target} could not {step.summary}: {error}.") from error
    if action.name == "locked_clocks":
        locked = store.load_clocks(session.machine, host.boot_id)
        store.save_clocks(session.machine, host.boot_id, {**locked, action.address: value})
