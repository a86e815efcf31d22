"""What hands the GPUs to workloads."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._host.model.host import Host
from ..._host.model.plan import Plan, combined
from ..._host.session import Session
from ..._variables import GROUPS, Declared, prefixed
from ..base import Resource
from ..driver.system.system import read_distribution, read_installed
from .model.containers import TOOLKIT
from .model.wanted import WantedHandover, parse_handover
from .survey.device_files import TITLES, plan_files
from .system.record import load_kept


def wanted_handover(declared: Declared) -> WantedHandover:
    """The container toolkit comes from the driver's repository."""
    return parse_handover({**prefixed(declared, "driver_"), **declared}) or WantedHandover()


class _Workloads(Resource):
    tag = "workloads"

    def __init__(self, declared: Declared) -> None:
        super().__init__(declared)
        self.wanted = wanted_handover(declared)


class Containers(_Workloads):
    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not self.wanted.containers:
            return Plan()
        from .survey.containers import plan_containers, repositories_for

        self._repositories = session.scratch.enter_context(repositories_for(session.machine, self.wanted.containers))
        return plan_containers(host, self.wanted.containers, self.consent, self._repositories)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply.containers import take_containers

        if self.wanted.containers:
            take_containers(session, host, plan, self.wanted.containers, self.consent, self._repositories)

    def snapshot(self, session: Session, host: Host) -> dict[str, Any]:
        toolkit = read_installed(session.machine, read_distribution(session.machine)).get(TOOLKIT)
        return {"toolkit": toolkit and toolkit.upstream}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {"host": ["toolkit"]} if any(step.target == TOOLKIT for step in plan.steps) else {}

    @staticmethod
    def restoring(before: Mapping[str, Any], touched: Mapping[str, list[str]]) -> Declared:
        """For all of the workloads' variables. The files that name devices follow the devices."""
        declared: dict[str, Any] = dict.fromkeys(row.name for row in GROUPS["workloads"])
        if "toolkit" in touched.get("host", ()) and before.get("toolkit"):
            declared.update(containers_toolkit_version=before["toolkit"], containers_runtimes=[])
        return declared


class DeviceFiles(_Workloads):
    """What an earlier run set up is kept current, whether or not it is asked for again."""

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        machine, kept = session.machine, load_kept(session.machine)
        foresee = coming.changes_devices
        return combined(plan_files(machine, host, name, self.wanted, kept, foresee=foresee) for name in TITLES)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply.refresh import converge_files

        for name in dict.fromkeys(step.resource for step in plan.steps):
            converge_files(session, host, name, self.wanted)


class PyTorch(_Workloads):
    """It only judges, and so has no steps."""

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not (paths := self.wanted.pytorch_environments):
            return Plan()
        from .survey.pytorch import check_pytorch

        new_driver = coming.changes_devices or host.driver.awaits_reboot
        return combined(check_pytorch(session, host, path, driver_may_change=new_driver) for path in paths)
