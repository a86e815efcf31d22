"""Makes a host's updates. A kernel that gets no module is taken away again, so that no reboot can start it."""

from __future__ import annotations

import contextlib

from ..._host.boot_default import NAMED, UNREADY, make_default, read_pin
from ..._host.boot_room import lack_of_room
from ..._host.distribution import read_installed
from ..._host.kernels import module_on_disk, next_release, running_release
from ..._host.model.errors import Deferred, GpufleetError
from ..._host.model.gpu import listed
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.session import Session
from ..._packages.model import PackageRequest, Upgrade, Withheld
from ..._packages.repositories import Repositories
from ..driver.system import toolchain
from ..kernel.model import Unready
from ..kernel.planning import default_step, must_stay
from ..kernel.provision import provide
from .left import as_note, kernel_left, save_note
from .model import KERNEL, RESOURCE, Module, NewKernel, Update, WantedUpdates
from .plan import frozen_packages, no_module
from .planning import has_dkms_source
from .reloading import reload_risk
from .selection import Selection


class Updating:
    def __init__(self, session: Session, host: Host, repositories: Repositories, wanted: WantedUpdates) -> None:
        self._wanted = wanted
        self._session, self._machine, self._host = session, session.machine, host
        self._manager, self._distribution = repositories.manager, repositories.distribution
        self._before = read_installed(self._machine, self._distribution)
        self._pin = frozen_packages(self._before, with_toolkit=False)

    def take(self, plan: Plan, update: Update) -> None:
        """The kernel if there is one, or else the other updates. The engine's gate comes between the two."""
        if update.begins_with_kernel:
            self._take_kernel(plan, update)
        elif update.upgrade:
            self._manager.upgrade(update.upgrade, download_only=True)
            self._begin(update)
            self._session.steps += plan.steps
            self._upgrade(update.upgrade)
            self._note(update.left)

    def _take_kernel(self, plan: Plan, update: Update) -> None:
        session, kernel, module, left = self._session, update.kernel, update.module, update.left
        named = self._named(kernel) if kernel else {}
        if packages := {**(module.needs if module else {}), **named}:
            with contextlib.suppress(GpufleetError):  # The transaction says what is wrong.
                self._manager.download(PackageRequest(packages, pin=self._pin))
        self._begin(update)
        session.steps += [step for step in plan.steps if step.target == KERNEL]
        if module is None or self._give_module(module, update):
            parts = {each.name for each in kernel.packages} if kernel else set()
            session.steps += [step for step in plan.steps if step.target in parts]
            if update.default:
                make_default(self._machine, update.default)
            if kernel and not self._machine.exists(image := f"/boot/vmlinuz-{kernel.release}"):
                said = f"Kernel {kernel.release} is installed, but {image} is not there, so the host may not boot it."
                left += (kernel_left(kernel.release, said),)
        elif kernel:
            left += (kernel_left(kernel.release, session.shortfalls[-1]),)
        if update.upgrade:
            to_come = {each.name: each.after for each in update.changes}
            save_note(self._machine, as_note((*left, *update.withheld)), to_come)
        else:
            self._note(left)

    def _begin(self, update: Update) -> None:
        self._require_idle(update)
        self._session.gpus.close()
        if self._before.interrupted:
            self._manager.finish_interrupted()
            self._begin_again(update)

    def _begin_again(self, update: Update) -> None:
        """Between two transactions."""
        self._require_idle(update)
        self._session.gpus.close()

    def _require_idle(self, update: Update) -> None:
        """The last look, since a download takes time. An update may restart a service that a job depends on."""
        self._manager.wait_for_lock()
        if busy := self._session.observe().busy_reasons():
            raise Deferred(f"The updates were not made, since {'; '.join(busy)}.")
        names = [] if self._wanted.consent.reload else [each.name for each in update.changes]
        if names and (risk := reload_risk(self._machine, self._distribution, names, will_reboot=update.will_reboot)):
            raise Deferred(f"The updates were not made. {risk}")

    def _upgrade(self, upgrade: Upgrade) -> None:
        self._manager.upgrade(upgrade)
        if left := self._manager.simulate_upgrade(upgrade):
            raise GpufleetError(f"After the updates, these are still to be made: {listed(each.name for each in left)}.")

    def _note(self, left: tuple[Withheld, ...]) -> None:
        """What is left is what the package manager says afterwards, and not what the plan foresaw."""
        if self._wanted.scope != "none":
            frozen = {**frozen_packages(self._before, with_toolkit=self._wanted.freezes_toolkit), **self._wanted.frozen}
            save_note(self._machine, as_note((*left, *Selection(self._manager, self._wanted, frozen).left)))

    def _give_module(self, module: Module, update: Update) -> bool:
        """Installs the kernel too, if it is new. Says whether it is ready to boot."""
        kernel, default, pin = update.kernel, next_release(self._machine), read_pin(self._machine)
        try:
            self._install(module, update)
            provide(self._manager, module.release, self._pin, lambda: self._begin_again(update))
        except Deferred:
            if kernel and not self._machine.exists(f"/boot/vmlinuz-{kernel.release}"):  # Only its headers have come.
                self._session.steps = [step for step in self._session.steps if step.target != KERNEL]
                self._session.steps.append(Step(RESOURCE, KERNEL, f"install {listed(module.needs)}", "host"))
            raise
        except GpufleetError as error:
            said = no_module(self._host, module.release, self._blame(module, error), is_installed=not kernel)
            if kernel:
                self._remove(kernel, module, said)
                # On an RPM system its package has taken the default, and has not given it back.
                make_default(self._machine, default, pin.cause if pin else NAMED)
            self._session.shortfalls.append(said)
            return False
        return True

    def _install(self, module: Module, update: Update) -> None:
        machine, version = self._machine, self._host.driver.library or ""
        if module.needs:
            self._manager.transact(PackageRequest(module.needs, pin=self._pin))
        if kernel := update.kernel:
            if module.needs:
                self._begin_again(update)
            self._manager.transact(PackageRequest(self._named(kernel), pin=self._pin, automatic=True))
        if self._lacks_driver(module) and has_dkms_source(machine, self._host):
            toolchain.build_module(machine, version, module.release)
        if self._lacks_driver(module):
            raise GpufleetError("It has none after its packages were installed.")

    def _lacks_driver(self, module: Module) -> bool:
        return module.is_for_driver and module_on_disk(self._machine, module.release)[0] != self._host.driver.library

    def _blame(self, module: Module, error: GpufleetError) -> object:
        """A transaction may fail over the initramfs, or another module, as well as over the driver's."""
        if isinstance(error, Unready) or not self._lacks_driver(module):
            return Unready(str(error))
        if no_room := lack_of_room(self._machine, for_kernel=False):
            return Unready(f"{no_room} {error}")
        log = toolchain.failed_build_log(self._machine, self._host.driver.library or "")
        return "\n".join(filter(None, (str(error), log)))

    def _remove(self, kernel: NewKernel, module: Module, said: str) -> None:
        series = kernel.release.partition(".el")[0]
        own = (name for name in module.needs if name.startswith(("linux-", "kernel")) or series in name)
        with contextlib.suppress(GpufleetError):  # What counts is what the host has afterwards.
            self._manager.transact(PackageRequest(remove=(*self._named(kernel), *own), pin=self._pin))
        if self._machine.exists(f"/boot/vmlinuz-{kernel.release}"):
            raise GpufleetError(f"{said} The kernel could not be removed again.")
        self._session.steps.append(
            Step(RESOURCE, KERNEL, f"remove {kernel.release} again, since it is not ready to boot")
        )

    def keep_broken_kernel_out(self) -> None:
        """However the updates have ended."""
        machine, running, upcoming = self._machine, running_release(self._machine), next_release(self._machine)
        if must_stay(self._session, self._host):
            make_default(machine, running, UNREADY)
            self._session.steps.append(default_step(running, upcoming))
            self._session.shortfalls.append(f"Kernel {upcoming} would not work, so {running} stays the default.")

    def _named(self, kernel: NewKernel) -> dict[str, str | None]:
        """RPM keeps several versions of one name, so there the version is part of the key."""
        packages = kernel.packages
        if self._distribution.family == "rpm":
            return dict.fromkeys(f"{each.name}-{each.after}" for each in packages)
        return {each.name: each.after for each in packages}
