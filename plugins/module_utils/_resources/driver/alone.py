"""The driver as its module has it, which also returns what the host has afterwards."""

from __future__ import annotations

from dataclasses import asdict

from ..._host.model.consent import Consent
from ..._host.model.errors import GpufleetError
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from .model.wanted import WantedDriver
from .resource import Driver
from .system.system import read_system


class DriverAlone(Driver):
    def __init__(self, wanted: WantedDriver, consent: Consent) -> None:
        self.wanted, self.consent, self.absent = wanted, consent, wanted.absent
        self.may_remove, self.is_needed, self._earlier_kernel = True, False, None

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        session.results["driver"] = asdict(host.driver)
        plan = super().plan(session, host, coming)
        # A refusal may rest on packages that another program is halfway through.
        if plan.refusals and not session.check_mode and read_system(session.machine).installed.interrupted:
            manager = self._repositories.manager
            if manager.lock_holder() is not None:
                manager.wait_for_lock()
                return super().plan(session, session.observe(), coming)
        return plan

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        try:
            super().apply(session, session.last_seen or host, plan)
        except GpufleetError:
            if session.steps:
                driver = session.observe().driver
                session.results["driver"], session.reboot_required = asdict(driver), driver.awaits_reboot
            raise
