"""Takes the steps of a driver's plan, and goes back to the previous driver if the new one will not build or load."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ...._host import systemd
from ...._host.driver_state import fabric_service
from ...._host.model.consent import Consent
from ...._host.model.errors import Deferred, GpufleetError
from ...._host.model.host import Host
from ...._host.model.plan import Plan, RenamingStep, Step
from ...._host.model.system import OPTIONS_FILE
from ...._host.session import Session
from ...._packages.repositories import Repositories
from ..model import actions
from ..model.system import LOADED_OPTIONS_FILE, System
from ..model.wanted import WantedDriver
from ..plan.activation import why_left_alone
from ..plan.fabric import RENEW
from ..system.toolchain import rebuild_initramfs
from .fabric import await_fabric, noting_restarts, renew_fabric
from .package_change import PackageSteps
from .swap import ModuleSwap, StillLoaded


class DriverChange:
    def __init__(
        self,
        session: Session,
        host: Host,
        system: System,
        repositories: Repositories,
        wanted: WantedDriver,
        consent: Consent,
    ) -> None:
        self._session = session
        self._machine = session.machine
        self._system = system
        self._wanted = wanted
        self._consent = consent
        self._packages = PackageSteps(session.machine, system, repositories)
        self._swap = ModuleSwap(session, host, system, consent)
        self._host = host
        self._was_working = host.answers
        self._options_changed = False
        # A reload did not work, and the caller has agreed to reboot instead.
        self.left_to_reboot = False

    def run(self, steps: Sequence[Step]) -> None:
        self._prepare(steps)
        try:
            with noting_restarts(self._machine, self._host):
                self._change(steps)
        except GpufleetError:
            self._renew_fabric_on_the_way_back(steps)
            raise
        for step in () if self.left_to_reboot else steps:
            if isinstance(step.action, actions.RenewFabric) and self._session.observe().fabric.needs_reset:
                renew_fabric(self._session, step, self._swap.saved, self._consent, self._wanted.fabric_timeout)
            elif isinstance(step.action, actions.AwaitFabric):
                if self._swap.loaded:
                    self._session.steps.append(step)
                await_fabric(self._session, step, self._wanted.fabric_timeout)

    def _renew_fabric_on_the_way_back(self, steps: Sequence[Step]) -> None:
        """The change has stopped Fabric Manager, and the reload or reboot that was to follow has not come."""
        may_interrupt = any(step.interrupts == "host" for step in steps) and (
            self._consent.reload or self._consent.reboot
        )
        if not (may_interrupt and self._host.fabric.manager_active):
            return
        try:
            if (host := self._session.observe()).answers and host.fabric.needs_reset:
                renew_fabric(self._session, RENEW, self._swap.saved, self._consent, self._wanted.fabric_timeout)
        except GpufleetError as error:
            self._session.warnings.append(f"The NVLink fabric is not as it was. {error}")

    def _change(self, steps: Sequence[Step]) -> None:
        with self._swap:
            try:
                for step in steps:
                    if not isinstance(step.action, (actions.AwaitFabric, actions.RenewFabric)):
                        self._session.steps.append(step)
                        self._take(step.action)
                self._refuse_to_strand_a_job()
            except (GpufleetError, OSError) as error:
                parts = (str(error), *self._packages.build_log(), *self._undo())
                unharmed = isinstance(error, Deferred) and self._session.observe().answers
                raise (Deferred if unharmed else GpufleetError)("\n".join(parts)) from error
            self._swap.resume()

    def _prepare(self, steps: Sequence[Step]) -> None:
        """Whatever can fail or take long without changing the host comes first."""
        for step in steps:
            if isinstance(step.action, actions.Transact):
                self._packages.download(step.action)
            elif isinstance(step.action, actions.CachePackages):
                self._session.warnings += self._packages.cache(step.action)
        if any(step.interrupts == "host" for step in steps):
            host = self._session.observe()
            Plan(deferrals=why_left_alone(host)).raise_if_blocked()
            self._swap.remember(host)

    def _refuse_to_strand_a_job(self) -> None:
        """The reboot would have to wait for it, and until then no other job could start."""
        if self._packages.replaced and self._was_working and not self._swap.loaded:
            host = self._session.observe()
            if not host.answers and (reasons := host.busy_reasons()):
                raise Deferred(f"A job started while the packages were installed: {'; '.join(reasons)}.")

    def _take(self, action: object) -> None:
        if isinstance(action, actions.WriteFile):
            self._write(action.path, action.content)
        elif isinstance(action, actions.RebuildInitramfs):
            for release in action.kernels:
                rebuild_initramfs(self._machine, self._system.distribution, release)
        elif isinstance(action, actions.Load):
            self._swap.load(action.version)
        elif isinstance(action, actions.Reload):
            self._reload(action)
        elif isinstance(action, actions.EnableFabricManager):
            systemd.control(self._machine, "enable", fabric_service(self._machine))
        else:
            self._packages.take(action)

    def _reload(self, action: actions.Reload) -> None:
        try:
            self._swap.unload(action.stop_services)
        except StillLoaded as error:
            if not self._consent.reboot:
                raise
            self.left_to_reboot = True
            self._session.warnings.append(f"{error} The change takes a reboot instead.")
            return
        if action.version:
            self._swap.load(action.version)

    def _write(self, path: str, content: str | None) -> None:
        if path == OPTIONS_FILE:
            self._options_changed = True
            if self._machine.exists("/sys/module/nvidia") and not self._machine.exists(LOADED_OPTIONS_FILE):
                self._machine.write(LOADED_OPTIONS_FILE, self._system.files.get(OPTIONS_FILE, ""))
        if content is None:
            self._machine.remove(path)
        else:
            self._machine.write(path, content)

    def _undo(self) -> list[str]:
        """Returns sentences on the state that the host is left in."""
        outcome = []
        try:
            if self._options_changed:
                self._write(OPTIONS_FILE, self._system.files.get(OPTIONS_FILE))
                for kernel in self._system.kernels:
                    with contextlib.suppress(GpufleetError):  # The next run sees that it is stale.
                        rebuild_initramfs(self._machine, self._system.distribution, kernel.release)
                outcome.append("The previous module options were put back.")
            if self._packages.replaced:
                self._session.steps.append(RenamingStep("driver", "packages", "go back to the previous ones", "host"))
                outcome += self._packages.put_back()
            self._swap.go_back()
        except (GpufleetError, OSError) as error:
            outcome.append(f"Going back failed too: {error}")
        return outcome
