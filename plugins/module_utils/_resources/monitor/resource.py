"""The timer on which a host checks itself, and what those checks must know of the inventory."""

from __future__ import annotations

from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Asked, Resource


class Monitor(Resource):
    needs_gpus_for = ("monitor_enabled",)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        declared = asked.declared
        self.enabled: bool | None = value_of(declared, "monitor_enabled")
        self.settings = {
            "textfile_dir": value_of(declared, "monitor_textfile_dir"),
            "health_ignore": value_of(declared, "health_ignore") or [],
            **{name: value_of(declared, name) for name in ("expected_gpus", "backend", "batch_size")},
            "drain": asked.drain_for_monitor,
        }

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if self.enabled is None:
            return Plan()
        from .install import plan_monitor

        return plan_monitor(session.machine, self.settings if self.enabled else None)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .install import record_monitor

        record_monitor(session.machine, value_of(declared, "monitor_textfile_dir"))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .install import install_monitor, remove_monitor

        if self.enabled:
            install_monitor(session, self.settings)
        else:
            remove_monitor(session.machine)
        session.steps += plan.steps
