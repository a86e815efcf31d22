"""ECC as its module has it, which also returns each GPU's modes."""

from __future__ import annotations

from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.selector import Selector
from ..._host.model.targets import require_driver
from ..._host.session import Session
from .apply import report_modes
from .resource import Ecc


class EccAlone(Ecc):
    def __init__(self, enabled: bool, gpus: Selector) -> None:
        self.enabled, self.gpus = enabled, gpus

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if not session.check_mode:
            require_driver(host)
        report_modes(session, self.gpus.select(host), {})
        return super().plan(session, host, coming)
