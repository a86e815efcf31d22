"""MIG as its module has it, with no other resource after it."""

from __future__ import annotations

from ..._host.model.consent import Consent
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.targets import require_driver
from ..._host.session import Session
from ..boot.follow import follow_change
from ..workloads.apply.refresh import refresh_or_warn
from .model import Layout
from .resource import Mig


class MigAlone(Mig):
    def __init__(self, layout: Layout, consent: Consent, *, stage_only: bool, ignore_gpu_operator: bool) -> None:
        self.layout, self.consent = layout, consent
        self.stage_only, self.ignore_gpu_operator = stage_only, ignore_gpu_operator

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if self.layout and not session.check_mode:
            require_driver(host)
        return super().plan(session, host, coming)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        super().apply(session, host, plan)
        try:
            follow_change(session, self.layout)
        finally:
            if session.steps and not self.stage_only:
                refresh_or_warn(session)
