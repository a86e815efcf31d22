"""The CUDA toolkit: its packages and their pin, /usr/local/cuda, and the login path."""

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


class Cuda(StackPart):
    name, variables = "cuda", ("cuda_version",)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.wanted: str | Literal[False] | None = value_of(self.own_variables, "cuda_version")

    def plan_part(self, session: Session, host: Host, coming: Plan) -> Plan:
        before = self.earlier.get("cuda")
        if self.wanted is None and not (
            before or coming.driver not in (None, host.driver.library) or self.pin(session)
        ):
            return Plan()
        from . import planning

        if before:
            return planning.plan_restoring(self, before, session, host)
        hidden = planning.plan_compatibility(self, session, host, coming)
        if self.wanted:
            return hidden + planning.plan_wanted(self, self.wanted, session, host, coming)
        plan_unasked = planning.plan_following if self.wanted is None else planning.plan_released
        return hidden + plan_unasked(self, session, host, coming)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        from ..stack.rules import foundation_of
        from .plan import check_release

        if not self.wanted:
            return Plan()
        if foundation := foundation_of(host, coming):
            check_release(self.wanted, foundation)
        return Plan((Step(self.name, "packages", f"install CUDA {self.wanted}, unless it has it"),))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        super().apply(session, host, plan)
        if self.wanted and plan.steps and not session.check_mode:
            from .system import require_nvcc

            require_nvcc(session.machine, self.wanted)

    def take(self, session: Session, host: Host, action: object) -> None:
        from .model import PROFILE, DropLink, SetLink, WriteProfile
        from .system import drop_link, set_link

        if isinstance(action, SetLink):
            set_link(session.machine, action)
        elif isinstance(action, DropLink):
            drop_link(session.machine, action.folder)
        elif isinstance(action, WriteProfile) and action.text:
            session.machine.write(PROFILE, action.text)
        else:
            session.machine.remove(PROFILE)

    def members(self, session: Session) -> tuple[Package, ...]:
        from .system import read_toolkits

        toolkits = read_toolkits(session.machine)
        return toolkits.members(self.wanted or toolkits.managed or toolkits.linked)

    def snapshot(self, session: Session, host: Host) -> State:
        from .system import read_toolkits

        now = read_toolkits(session.machine)
        return {
            "cuda": {
                "packages": {each.name: each.version for each in now.packages},
                "pin": self.pin(session),
                "link": now.link,
                "is_link_set": now.is_link_set,
                "profile": now.profile,
                "asked": self.wanted or None,
            }
        }

    def export(self, session: Session, host: Host) -> dict[str, object]:
        from ..stack.rules import foundation_of, why_not_on
        from .system import read_toolkits

        toolkits, foundation = read_toolkits(session.machine), foundation_of(host, Plan())
        release = toolkits.linked
        is_kept = release and foundation and toolkits.is_whole(release) and not why_not_on(release, foundation)
        return {"gpu_cuda_version": release} if is_kept else {}

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .system import read_toolkits

        super().record(session, host, declared)
        read_toolkits(session.machine)
