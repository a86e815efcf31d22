"""What hands the GPUs to workloads."""

from __future__ import annotations

from ..._host.distribution import read_distribution, read_installed
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step, combined
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import GROUPS, Declared
from ..base import MAY_REBOOT, UNDOABLE, Asked, Resource
from ..driver.resource import driver_options
from ..model import State
from .model.containers import TOOLKIT
from .model.pytorch import Installation
from .model.wanted import CONTAINERS, GRES_CONF, SLURM, WantedHandover, parse_handover
from .planning.device_files import TITLES, plan_files, record_files
from .system.record import load_tracked

_ON_THE_GPUS = ("ecc", "mig", "settings")


def wanted_handover(asked: Asked) -> WantedHandover:
    """The container toolkit comes from the driver's repository. Of all this, a rollback restores only its version."""
    driver = driver_options(asked)
    options = {**driver, **asked.declared, "driver_version": driver.get("version")}
    if (snapshot := asked.to_restore("workloads")) is not None:
        options.update(dict.fromkeys(row.name for row in GROUPS["workloads"]))
        if snapshot.has("toolkit") and snapshot.before.get("toolkit"):
            options.update(containers_toolkit_version=snapshot.before["toolkit"], containers_runtimes=[])
    return parse_handover(options) or WantedHandover()


class _Workloads(Resource):
    tag = "workloads"

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.wanted = wanted_handover(asked)


class Containers(_Workloads):
    verbs, takes_time = (*UNDOABLE, Verb.IMAGE), True

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not self.wanted.containers:
            return Plan()
        from .planning.containers import plan_containers, repositories_for

        self._repositories = session.scratch.enter_context(repositories_for(session.machine, self.wanted.containers))
        return plan_containers(host, self.wanted.containers, self.consent, self._repositories)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .planning.containers import record_containers

        record_containers(session.machine)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        return Plan((Step(CONTAINERS, TOOLKIT, "install it and configure the runtimes, unless that is done"),))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply.containers import take_containers

        if self.wanted.containers:
            take_containers(session, host, plan, self.wanted.containers, self.consent, self._repositories)

    def snapshot(self, session: Session, host: Host) -> State:
        toolkit = read_installed(session.machine, read_distribution(session.machine)).get(TOOLKIT)
        return {"toolkit": toolkit.upstream if toolkit else None}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {"host": ["toolkit"]} if any(step.target == TOOLKIT for step in plan.steps) else {}


class DeviceFiles(_Workloads):
    """What an earlier run set up is kept current, whether or not it is asked for again."""

    verbs, follows_devices = MAY_REBOOT, True
    needs_gpus_for = ("environment_enabled", "slurm_enabled")

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        machine, tracked = session.machine, load_tracked(session.machine)
        foresee = coming.renames_devices or host.driver.is_unseen
        return combined(plan_files(machine, host, name, self.wanted, tracked, foresee=foresee) for name in TITLES)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        tracked, wanted = load_tracked(session.machine), wanted_handover(Asked(declared))
        slurm = (tracked.get(SLURM), wanted.settings(SLURM, tracked), {"gres_conf": GRES_CONF})
        record_files(session.machine, host, {each["gres_conf"] for each in slurm if each})

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply.refresh import converge_files

        for name in dict.fromkeys(step.resource for step in plan.steps):
            converge_files(session, host, name, self.wanted)

    def calls_for_tasks(self, plan: Plan) -> bool:
        """Slurm must be told of a new gres.conf."""
        return any(step.resource == SLURM for step in plan.steps)


class PyTorch(_Workloads):
    """It only judges, and so has no steps."""

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._seen: dict[int, dict[str, Installation | Plan]] = {}

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not (paths := self.wanted.pytorch_environments):
            return Plan()
        from .planning.pytorch import check_pytorch, look_at_pytorch

        new_driver = coming.renames_devices or host.driver.awaits_reboot
        # An import takes seconds, so it is repeated only after a step that may have replaced a library.
        if (
            steps := sum(step.disturbs and step.resource not in _ON_THE_GPUS for step in session.steps)
        ) not in self._seen:
            self._seen[steps] = {path: look_at_pytorch(session, path) for path in paths}
        return combined(check_pytorch(host, *each, driver_may_change=new_driver) for each in self._seen[steps].items())

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .planning.pytorch import read_pytorch

        for path in wanted_handover(Asked(declared)).pytorch_environments:
            read_pytorch(session.machine, path, session.timeout)
