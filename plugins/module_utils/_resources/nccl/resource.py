"""NCCL's library and headers, in the build for the toolkit."""

from __future__ import annotations

from typing import Literal

from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Asked
from ..model import State
from ..stack.resource import StackPart


class Nccl(StackPart):
    name, variables = "nccl", ("nccl_version",)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.wanted: str | Literal[False] | None = value_of(self.own_variables, "nccl_version")
        self.toolkit: str | None = value_of(self.own_variables, "cuda_version") or None

    def plan_part(self, session: Session, host: Host, coming: Plan) -> Plan:
        before = self.earlier.get("nccl")
        pin = self.pin(session)
        if not (self.wanted or before or pin or coming.driver not in (None, host.driver.library)):
            return Plan()
        from .plan import NAMES
        from .planning import plan_following, plan_wanted, read_nccl

        if before:
            return self.plan_way_back(session, host, before, read_nccl(session.machine), NAMES.__contains__)
        if self.wanted:
            return plan_wanted(self, self.wanted, session, host, coming)
        released = self.plan_pin(session, {}) if self.wanted is False else Plan()
        return released + plan_following(self, session, host, coming, is_ours=bool(pin) and not released.steps)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        return Plan((Step(self.name, "packages", f"install NCCL {self.wanted}, unless it has it"),) * bool(self.wanted))

    def members(self, session: Session) -> tuple[Package, ...]:
        from .planning import read_nccl

        return read_nccl(session.machine)

    def snapshot(self, session: Session, host: Host) -> State:
        return {
            "nccl": {"packages": {each.name: each.version for each in self.members(session)}, "pin": self.pin(session)}
        }

    def export(self, session: Session, host: Host) -> dict[str, object]:
        from ..cuda.system import read_toolkits
        from ..stack.rules import foundation_of, why_not_on
        from .plan import cuda_of, library_of

        library, foundation = library_of(self.members(session)), foundation_of(host, Plan())
        if not (library and foundation and (cuda := cuda_of(library))) or why_not_on(cuda, foundation):
            return {}
        return {"gpu_nccl_version": library.upstream} if read_toolkits(session.machine).linked in (None, cuda) else {}

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .planning import read_nccl

        read_nccl(session.machine)
