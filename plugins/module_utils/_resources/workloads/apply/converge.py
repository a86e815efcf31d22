"""Hands a host's GPUs to workloads, and says what they can now use."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ...._host.model.consent import Consent
from ...._host.model.errors import Refused
from ...._host.model.host import Host
from ...._host.model.plan import combined
from ...._host.session import Session
from ..model.containers import CDI_SPEC
from ..model.devices import CDI_KIND, devices_of
from ..model.wanted import CDI, ENVIRONMENT, SLURM, WantedHandover
from ..plan.cdi import stale_copies
from ..plan.environment import path_of
from ..plan.slurm import describe_gres
from ..survey.containers import plan_containers, repositories_for
from ..survey.device_files import TITLES, minors_for, plan_files
from ..system.cdi import read_specs
from ..system.record import load_kept
from .containers import take_containers
from .refresh import converge_files


def apply_handover(
    session: Session, wanted: WantedHandover, consent: Consent, resources: Collection[str] = tuple(TITLES)
) -> None:
    machine = session.machine
    with session.writing():
        host = session.observe()
        if not host.gpus:
            session.warnings.append("The host has no NVIDIA GPU, so it is left alone.")
            return
        kept = load_kept(machine)
        # In check mode, an earlier task may have been going to install the driver.
        foresee = session.check_mode and not host.answers
        plan = combined(plan_files(machine, host, resource, wanted, kept, foresee=foresee) for resource in resources)
        plan.raise_if_blocked()
        if wanted.containers:
            with repositories_for(machine, wanted.containers) as repositories:
                toolkit = plan_containers(host, wanted.containers, consent, repositories)
                take_containers(session, host, toolkit, wanted.containers, consent, repositories)
        if foresee:
            session.admit(plan)
            return
        for resource in resources:
            converge_files(session, host, resource, wanted)
    if host.answers:
        with contextlib.suppress(Refused):  # The devices could not be listed, and nothing needed them.
            _describe(session, host, wanted, resources)


def _describe(session: Session, host: Host, wanted: WantedHandover, resources: Collection[str]) -> None:
    machine, named = session.machine, devices_of(host)
    kept = load_kept(machine)
    settings = {name: each for name in resources if (each := wanted.settings(name, kept)) is not None}
    if ENVIRONMENT in settings:
        session.results["environment_files"] = [
            {"name": name, "path": path_of(name), "uuid": device.uuid, "gpu": device.index, "profile": device.profile}
            for name, device in named.items()
        ]
    if CDI in settings:
        stale = stale_copies(read_specs(machine), host, named.values())
        session.results["cdi"] = {
            "path": CDI_SPEC,
            "devices": [f"{CDI_KIND}={device.index_name}" for device in named.values()],
            "stale": [{"path": path, "reason": reason} for path, reason in stale.items()],
        }
    if SLURM in settings:
        minors = minors_for(machine, named.values())
        session.results["gres"] = describe_gres(named.values(), minors, settings[SLURM]["types"]).value
