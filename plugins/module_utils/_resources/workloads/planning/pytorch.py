"""Checks PyTorch environments against a host's GPUs and driver."""

from __future__ import annotations

from dataclasses import asdict

from ...._host.machine import Machine
from ...._host.model.errors import Refused
from ...._host.model.host import Host
from ...._host.model.plan import Plan
from ...._host.recording import recorded
from ...._host.session import Session
from ..model.pytorch import Installation
from ..plan.pytorch import DRIVER_CAUSES, judge, remedy, summary
from ..system.pytorch import Unreadable, inspect


def describe_pytorch(session: Session, path: str) -> dict[str, object]:
    installation = inspect(session.machine, path, session.timeout)
    host = session.observe()
    verdicts = [judge(installation, gpu, host.driver) for gpu in host.working_gpus]
    cure = remedy(installation, host, verdicts)
    can_run, message = False, "The host has no NVIDIA GPU."
    if cure:
        message = summary(path, host, verdicts, cure)
    elif verdicts:
        can_run = all(verdict.can_run for verdict in verdicts)
        message = f"PyTorch in {path} {'can run on every GPU' if can_run else 'cannot be judged'}."
    identities = ("index", "uuid", "name", "compute_capability")
    return {
        "can_run": can_run,
        "msg": message,
        "pip_install": cure.pip_install if cure else None,
        "interpreter": installation.interpreter,
        "python_version": installation.python_version,
        "torch": None if installation.error else asdict(installation.build),
        "gpus": [
            {**{name: getattr(gpu, name) for name in identities}, **asdict(verdict)}
            for gpu, verdict in zip(host.working_gpus, verdicts)
        ],
    }


@recorded("pytorch")
def read_pytorch(machine: Machine, path: str, timeout: float) -> Installation | str:
    """Or why we may not read it."""
    try:
        return inspect(machine, path, timeout)
    except Unreadable as unchecked:
        return str(unchecked)


def look_at_pytorch(session: Session, path: str) -> Installation | Plan:
    """Or the plan that says why it cannot be judged. What we may not read is only a warning."""
    try:
        installation = read_pytorch(session.machine, path, session.timeout)
    except Refused as refusal:
        return Plan(refusals=(str(refusal),))
    return Plan(warnings=(installation,)) if isinstance(installation, str) else installation


def check_pytorch(host: Host, path: str, installation: Installation | Plan, *, driver_may_change: bool) -> Plan:
    """What a coming driver may cure is a warning, and is checked again afterwards."""
    if isinstance(installation, Plan):
        return installation
    verdicts = [judge(installation, gpu, host.driver) for gpu in host.working_gpus]
    if not (cure := remedy(installation, host, verdicts)):
        unknown = (f"PyTorch in {path} cannot be judged: {each.reason}." for each in verdicts if each.can_run is None)
        return Plan(warnings=tuple(unknown))
    finding = (summary(path, host, verdicts, cure),)
    curable = all(verdict.cause in DRIVER_CAUSES for verdict in verdicts if verdict.can_run is False)
    return Plan(warnings=finding) if curable and driver_may_change else Plan(refusals=finding)
