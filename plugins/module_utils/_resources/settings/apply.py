"""Applies settings, and puts the earlier values back if one fails."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, cast

from ..._host import store
from ..._host.model.errors import GpufleetError
from ..._host.model.gpu import COMPUTE_MODES
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from .model import DEFAULT, SettingsEntry
from .plan import SetSetting, plan_settings


def converge_settings(session: Session, host: Host, entries: Sequence[SettingsEntry]) -> None:
    """The caller holds the lock."""
    plan = plan_settings(host, entries, store.load_clocks(session.machine, host.boot_id))
    take_settings(session, host, plan, entries)


def take_settings(session: Session, host: Host, plan: Plan, entries: Sequence[SettingsEntry]) -> None:
    if not session.admit(plan):
        return
    done: list[Step] = []
    try:
        for step in plan.steps:
            _write(session, host, step, cast(SetSetting, step.action).value)
            done.append(step)
        session.gpus.close()  # A setting counts only if it outlasts our own hold on the GPU.
        left = plan_settings(session.observe(), entries, store.load_clocks(session.machine, host.boot_id))
        if left.steps or left.refusals:
            unmet = [*(f"{step.target}: {step.summary}." for step in left.steps), *left.refusals]
            raise GpufleetError(f"The driver accepted settings that it does not report back. {' '.join(unmet)}")
    except GpufleetError as error:
        done = [step for step in reversed(done) if not _undo(session, host, step)]
        stays = "; ".join(f"{step.target}: {step.summary}" for step in done)
        outcome = f"These could not be undone: {stays}." if done else "The earlier settings are back."
        raise GpufleetError(f"{error} {outcome}") from error
    finally:
        session.steps += done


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
