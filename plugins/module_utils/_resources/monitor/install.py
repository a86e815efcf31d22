"""Gives a host the monitor, or takes it away."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any

from ..._host import store, systemd
from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError
from ..._host.model.plan import HarmlessStep, Plan
from ..._host.recording import recorded
from ..._host.session import Session
from ..boot.interpreter import find_interpreter
from .model import FILES, METRICS, SPARE_BYTES, TIMER


def plan_monitor(machine: Machine, settings: Mapping[str, Any] | None) -> Plan:
    """With no settings it is to be removed."""
    stored = store.load(machine, store.MONITOR)
    if settings is None:
        return _plan(f"remove {TIMER} and its metrics") if stored or _has_files(machine) else Plan()
    if not systemd.is_present(machine):
        return Plan(refusals=("gpu_monitor_enabled needs systemd, which this host does not run.",))
    if no_python := find_interpreter(machine).problem:
        return Plan(refusals=(no_python,))
    folder = settings["textfile_dir"]
    if folder and (problem := _why_not_writable(machine, folder)):
        return Plan(refusals=(f"gpu_monitor_textfile_dir is {folder}, and {problem}.",))
    is_installed = {**(stored or {}), "batch_size": settings["batch_size"]} == {
        **settings,
        "format": store.FORMAT,
    } and _running_files(machine) == _digest(FILES.values())
    if stored and is_installed and stored.get("batch_size") != settings["batch_size"]:
        return _plan(f"let nodes drain themselves only while fewer than {settings['batch_size']} are out of service")
    metrics = f", and write {folder}/{METRICS}" * bool(folder)
    return Plan() if is_installed else _plan(f"check the host every five minutes with {TIMER}{metrics}")


def record_monitor(machine: Machine, folder: str | None) -> None:
    _has_files(machine)
    _running_files(machine)
    if folder:
        _why_not_writable(machine, folder)


@recorded("has_monitor_files", assume=False)
def _has_files(machine: Machine) -> bool:
    return any(map(machine.exists, FILES))


@recorded("running_monitor", assume=None)
def _running_files(machine: Machine) -> str | None:
    """A digest of the timer's files, if it is enabled and runs."""
    runs = systemd.is_enabled(machine, TIMER) and systemd.is_active(machine, TIMER)
    return _digest(map(machine.read, FILES)) if runs else None


def _digest(texts: Iterable[str | None]) -> str:
    return hashlib.sha256(json.dumps(list(texts)).encode()).hexdigest()


def install_monitor(session: Session, settings: Mapping[str, Any]) -> None:
    machine = session.machine
    _remove_metrics(machine)
    store.save(machine, store.MONITOR, settings)
    set_room_aside(machine)
    if settings["textfile_dir"]:
        session.write_metrics(settings["textfile_dir"], settings["health_ignore"])
    for path, text in FILES.items():
        machine.write(path, text, executable=text.startswith("#!"))
    systemd.control(machine, "enable", TIMER)
    systemd.control(machine, "start", TIMER)


def remove_monitor(machine: Machine) -> None:
    if systemd.is_active(machine, TIMER):
        systemd.control(machine, "stop", TIMER)
    if systemd.is_enabled(machine, TIMER):
        systemd.control(machine, "disable", TIMER)
    _remove_metrics(machine)
    for path in (*FILES, store.SPARE, store.MONITOR):
        machine.remove(path)


def _plan(summary: str) -> Plan:
    return Plan((HarmlessStep("monitor", "host", summary, action=TIMER),))


def _remove_metrics(machine: Machine) -> None:
    """node_exporter would go on serving the last ones."""
    folder = (store.load(machine, store.MONITOR) or {}).get("textfile_dir")
    if folder and not machine.why_untrusted(folder):  # What such a link leads to is not ours.
        machine.remove(f"{folder}/{METRICS}")


@recorded("why_not_writable", assume=None)
def _why_not_writable(machine: Machine, folder: str) -> str | None:
    if why := machine.why_untrusted(folder):
        return why
    path = machine.path(folder)
    nearest = next(each for each in (path, *path.parents) if os.path.lexists(each))
    name = f"/{nearest.relative_to(machine.root)}"
    if not nearest.is_dir():
        return f"{name} is not a folder"
    return None if os.access(nearest, os.W_OK) else f"{name} cannot be written"


def set_room_aside(machine: Machine) -> None:
    if not machine.exists(store.SPARE):
        with contextlib.suppress(GpufleetError):
            machine.write(store.SPARE, bytes(SPARE_BYTES))
