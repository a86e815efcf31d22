"""MIG mode and instances."""

from __future__ import annotations

from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import UNDOABLE, Asked, Resource
from .model import Layout, parse_layout
from .owners import other_mig_owners
from .plan.steps import keeps_mode, plan_mig
from .planning import check_mig_owners


def wanted_layout(asked: Asked) -> Layout:
    if (snapshot := asked.to_restore("mig")) is None:
        return value_of(asked.declared, "mig_layout") or ()
    gpus = {key: snapshot.before["gpus"].get(key) for key, parts in snapshot.touched.items() if "mig" in parts}
    entries = [{"gpus": [address], **gpu.get("mig", {"enabled": False})} for address, gpu in gpus.items() if gpu]
    return parse_layout(entries, "gpu_mig_layout")


class Mig(Resource):
    verbs, tag = UNDOABLE, "mig"
    needs_gpus_for = ("mig_layout",)
    stage_only = False

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.layout = wanted_layout(asked)
        self.ignore_gpu_operator = value_of(asked.declared, "mig_ignore_gpu_operator")

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if self.stage_only and not any(map(keeps_mode, host.gpus)):
            return Plan()
        owners = check_mig_owners(session.machine, host, self.layout, self.ignore_gpu_operator)
        return owners + plan_mig(host, self.layout, self.consent, stage_only=self.stage_only)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        for is_ignored in (False, True):
            other_mig_owners(session.machine, ignore_gpu_operator=is_ignored)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from ..workloads.apply.refresh import refresh_or_warn
        from .apply import take_mig

        try:
            take_mig(session, host, plan, self.layout, self.consent, self.stage_only)
        except GpufleetError:
            if session.steps:  # An undone change has made new UUIDs too.
                refresh_or_warn(session)
            raise

    def needs_gpus_closed(self, plan: Plan) -> bool:
        return bool(plan.steps)

    def waits_for_reboot(self, host: Host, step: Step) -> bool:
        pending = {gpu.label for gpu in host.gpus if gpu.mig.current != gpu.mig.pending}
        return step.target in pending or not host.answers


class MigMode(Mig):
    """Ampere's mode, which may need the reboot."""

    stage_only = True
