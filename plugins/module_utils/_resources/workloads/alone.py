"""What hands the GPUs to workloads, as the modules have it. They also say what workloads can now use."""

from __future__ import annotations

import contextlib
from collections.abc import Collection

from ..._host.model.consent import Consent
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, combined
from ..._host.session import Session
from .apply.refresh import converge_files
from .model.containers import CDI_SPEC
from .model.devices import CDI_KIND, devices_of
from .model.wanted import CDI, ENVIRONMENT, SLURM, WantedHandover
from .plan.cdi import stale_copies
from .plan.environment import path_of
from .plan.slurm import describe_gres
from .planning.device_files import TITLES, minors_for, plan_files
from .resource import Containers, DeviceFiles
from .system.cdi import read_specs
from .system.record import load_tracked


class ContainersAlone(Containers):
    def __init__(self, wanted: WantedHandover, consent: Consent) -> None:
        self.wanted, self.consent = wanted, consent

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        return super().plan(session, host, coming) if host.gpus else Plan()

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        if host.gpus:
            super().apply(session, host, plan)


class DeviceFilesAlone(DeviceFiles):
    def __init__(self, wanted: WantedHandover, names: Collection[str] = tuple(TITLES)) -> None:
        self.wanted, self.names = wanted, names

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not host.gpus:
            return Plan(warnings=("The host has no NVIDIA GPU, so it is left alone.",))
        # In check mode, an earlier task may have been going to install the driver.
        machine, foresee = session.machine, session.check_mode and not host.answers
        tracked = load_tracked(machine)
        return combined(plan_files(machine, host, name, self.wanted, tracked, foresee=foresee) for name in self.names)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        if not host.gpus or (session.check_mode and not host.answers):
            session.admit(plan)
            return
        for name in self.names:
            converge_files(session, host, name, self.wanted)
        if host.answers:
            with contextlib.suppress(Refused):  # The devices could not be listed, and nothing needed them.
                _describe(session, host, self.wanted, self.names)


def _describe(session: Session, host: Host, wanted: WantedHandover, resources: Collection[str]) -> None:
    machine, named = session.machine, devices_of(host)
    tracked = load_tracked(machine)
    settings = {name: each for name in resources if (each := wanted.settings(name, tracked)) is not None}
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
