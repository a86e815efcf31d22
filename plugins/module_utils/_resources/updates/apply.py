"""Makes a host's updates. A kernel that gets no module is taken away again, so that no reboot can start it."""

from __future__ import annotations

import contextlib

from ..._host.distribution import read_installed
from ..._host.kernels import module_on_disk
from ..._host.model.errors import Deferred, GpufleetError
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._packages.model import PackageRequest, Upgrade
from ..._packages.repositories import Repositories
from ..driver.system import toolchain
from .model import KERNEL, RESOURCE, Module, NewKernel, Update
from .plan import frozen_packages, no_module
from .planning import has_dkms_source, without_kernel


class Updating:
    def __init__(self, session: Session, host: Host, repositories: Repositories) -> None:
        self._session, self._machine, self._host = session, session.machine, host
        self._manager, self._distribution = repositories.manager, repositories.distribution
        self._before = read_installed(self._machine, self._distribution)
        self._pin = frozen_packages(self._before, with_toolkit=False)

    def take(self, plan: Plan) -> None:
        session, manager = self._session, self._manager
        update = next(step.action for step in plan.steps if isinstance(step.action, Update))
        upgrade = update.upgrade
        if upgrade:
            manager.upgrade(upgrade, download_only=True)
        manager.wait_for_lock()
        # An update may restart a service that a job depends on.
        if busy := session.observe().busy_reasons():
            raise Deferred(f"Nothing was updated, since {'; '.join(busy)}.")
        session.gpus.close()
        session.shortfalls += plan.shortfalls
        session.steps += [step for step in plan.steps if step.target == KERNEL]
        rest = [step for step in plan.steps if step.target != KERNEL]
        if self._before.interrupted:
            manager.finish_interrupted()
        if update.module and not self._give_module(update.module, update.kernel) and upgrade and update.kernel:
            upgrade = without_kernel(upgrade, update.kernel)
            coming = {change.name for change in manager.simulate_upgrade(upgrade)}
            rest = [step for step in rest if step.target in coming]
        session.steps += rest
        if upgrade:
            self._upgrade(upgrade)

    def _upgrade(self, upgrade: Upgrade) -> None:
        self._manager.upgrade(upgrade)
        if left := self._manager.simulate_upgrade(upgrade):
            raise GpufleetError(f"After the updates, these are still to be made: {listed(each.name for each in left)}.")

    def _give_module(self, module: Module, kernel: NewKernel | None) -> bool:
        """Installs the kernel too, if it is new. Says whether it has a module."""
        machine, version = self._machine, self._host.driver.library or ""
        try:
            if module.needs:
                self._manager.transact(PackageRequest(module.needs, pin=self._pin))
            if kernel:
                self._manager.transact(PackageRequest(self._named(kernel), pin=self._pin, automatic=True))
            if module_on_disk(machine, module.release)[0] != version and has_dkms_source(machine, self._host):
                toolchain.build_module(machine, version, module.release)
            if module_on_disk(machine, module.release)[0] != version:
                raise GpufleetError("It has none after its packages were installed.")
        except GpufleetError as error:
            why = "\n".join(filter(None, (str(error), toolchain.failed_build_log(machine, version))))
            if kernel:
                self._remove(kernel, module, why)
            self._session.shortfalls.append(no_module(self._host, module.release, why, is_installed=not kernel))
            return False
        return True

    def _remove(self, kernel: NewKernel, module: Module, why: str) -> None:
        names = [*self._named(kernel), *(name for name in module.needs if name.startswith(("linux-", "kernel")))]
        with contextlib.suppress(GpufleetError):  # What counts is what the host has afterwards.
            self._manager.transact(PackageRequest(remove=tuple(names), pin=self._pin))
        if self._machine.exists(f"/boot/vmlinuz-{kernel.release}"):
            said = no_module(self._host, kernel.release, why, is_installed=True)
            raise GpufleetError(f"{said} The kernel could not be removed again.")
        self._session.steps.append(Step(RESOURCE, KERNEL, f"remove {kernel.release} again, since it got no module"))

    def _named(self, kernel: NewKernel) -> dict[str, str | None]:
        """RPM keeps several versions of one name, so there the version is part of the key."""
        packages = kernel.packages
        if self._distribution.family == "rpm":
            return dict.fromkeys(f"{each.name}-{each.after}" for each in packages)
        return {each.name: each.after for each in packages}
