"""Brings a host to the wanted driver, and then checks that it is there."""

from __future__ import annotations

from dataclasses import replace

from ...._host.model.consent import Consent
from ...._host.model.errors import GpufleetError
from ...._host.model.host import Host
from ...._host.model.plan import Plan
from ...._host.session import Session
from ...._packages.repositories import Repositories
from ..model.actions import (
    AddEpel,
    AwaitFabric,
    Build,
    EnableFabricManager,
    FinishInterrupted,
    Pin,
    RenewFabric,
    Transact,
    Unpin,
)
from ..model.system import System
from ..model.wanted import WantedDriver
from ..planning import plan_with
from ..system.system import read_system
from .change import DriverChange

_PACKAGE_ACTIONS = (FinishInterrupted, Transact, Build, Pin, Unpin)
_FABRIC_ACTIONS = (EnableFabricManager, RenewFabric, AwaitFabric)


class DriverRun:
    def __init__(
        self, session: Session, host: Host, repositories: Repositories, wanted: WantedDriver, consent: Consent
    ) -> None:
        self.session = session
        self.repositories = repositories
        self.wanted = wanted
        self.consent = consent
        self.host = host
        self.system: System = read_system(session.machine)

    def converge(self, plan: Plan) -> None:
        if not self.session.check_mode:
            plan = self._with_way_cleared(plan)
        if self.session.admit(plan):
            self._take(plan)
            plan = self._plan_again()
            # A package's scripts may have stopped or disabled Fabric Manager.
            if (
                not plan.refusals
                and plan.steps
                and all(isinstance(step.action, _FABRIC_ACTIONS) for step in plan.steps)
            ):
                self._take(plan)
                plan = self._plan_again()
            self.session.reboot_required = bool(plan.reboots)
        if not self.session.check_mode:
            self._verify(plan)

    def _with_way_cleared(self, plan: Plan) -> Plan:
        """Wait for another package manager and add EPEL. Either changes what there is to plan."""
        needs_packages = not plan.deferrals and any(isinstance(step.action, _PACKAGE_ACTIONS) for step in plan.steps)
        if needs_packages and self.repositories.manager.lock_holder() is not None:
            self.repositories.manager.wait_for_lock()
            plan = self._plan_again()
        epel = tuple(step for step in plan.steps if isinstance(step.action, AddEpel))
        if not epel:
            return plan
        plan.raise_if_blocked()
        self._take(Plan(epel))
        plan = self._plan_again()
        if plan.refusals:
            raise GpufleetError(f"EPEL was added, but the driver was not changed. {' '.join(plan.refusals)}")
        return plan

    def _take(self, plan: Plan) -> None:
        change = DriverChange(self.session, self.host, self.system, self.repositories, self.wanted, self.consent)
        try:
            change.run(plan.steps)
        finally:
            self.session.gpus.close()  # It would go on answering from a library that is no longer there.
        if change.left_to_reboot:
            self.consent = replace(self.consent, reload=False)

    def plan(self) -> Plan:
        return plan_with(self.session, self.host, self.system, self.repositories, self.wanted, self.consent)

    def _plan_again(self) -> Plan:
        self.host, self.system = self.session.observe(), read_system(self.session.machine)
        return self.plan()

    def _verify(self, plan: Plan) -> None:
        if unmet := [*plan.refusals, *(f"{step.target}: {step.summary}." for step in plan.steps)]:
            raise GpufleetError(f"After the change, the driver is not as wanted. Still to do: {' '.join(unmet)}")
        wanted, driver = self.wanted, self.host.driver
        if wanted.version and self.host.working_gpus and not (wanted.absent or plan.reboots or self.host.answers):
            raise GpufleetError(
                f"Driver {driver.library or driver.loaded} is installed, but does not work: {driver.error}."
            )
