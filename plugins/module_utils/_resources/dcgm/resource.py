"""DCGM: all of its packages at one version, with the plugins for the driver and the GPUs, and its service."""

from __future__ import annotations

import contextlib

from ..._host.machine import has_program
from ..._host.model.consent import DCGM_SERVICE, wants_dcgm
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Asked
from ..model import State
from ..stack.resource import StackPart


class Dcgm(StackPart):
    name, variables = "dcgm", ("dcgm_enabled", "dcgm_version")

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.version: str | None = value_of(self.own_variables, "dcgm_version")
        self.wanted = wants_dcgm(self.own_variables)

    def plan_part(self, session: Session, host: Host, coming: Plan) -> Plan:
        before = self.earlier.get("dcgm")
        if self.wanted is None and not (before or has_program(session.machine, "dcgmi")):
            return Plan()
        from . import planning

        if before:
            return planning.plan_restoring(self, before, session, host)
        if self.wanted is False:
            return planning.plan_released(self, session)
        return (planning.plan_wanted if self.wanted else planning.plan_following)(self, session, host, coming)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        return Plan((Step(self.name, "packages", "install DCGM, unless it has it"),) * bool(self.wanted))

    def take(self, session: Session, host: Host, action: object) -> None:
        from .model import SetService
        from .system import set_service

        if isinstance(action, SetService):
            set_service(session.machine, action)

    def replacing(self, session: Session) -> contextlib.AbstractContextManager[object]:
        """The packages would leave the old host engine running."""
        from ..._host.services import stopped

        return stopped(session, [DCGM_SERVICE])

    def members(self, session: Session) -> tuple[Package, ...]:
        from .system import read_dcgm

        return read_dcgm(session.machine).packages

    def snapshot(self, session: Session, host: Host) -> State:
        from .system import read_dcgm

        now = read_dcgm(session.machine)
        return {
            "dcgm": {
                "packages": {each.name: each.version for each in now.packages},
                "pin": self.pin(session),
                "is_enabled": now.is_enabled,
                "is_active": now.is_active,
            }
        }

    def export(self, session: Session, host: Host) -> dict[str, object]:
        from ..stack.rules import foundation_of
        from .plan import why_unfit
        from .system import read_dcgm

        now, foundation = read_dcgm(session.machine), foundation_of(host, Plan())
        if not (now.leader and now.is_active and foundation) or why_unfit(now, foundation):
            return {}
        return {"gpu_dcgm_enabled": True, "gpu_dcgm_version": now.leader.upstream}

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .system import read_dcgm

        has_program(session.machine, "dcgmi")
        read_dcgm(session.machine)
