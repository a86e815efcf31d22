"""The steps that go through the package manager and DKMS, and the way back from them."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from pathlib import Path

from ...._host.distribution import read_installed
from ...._host.kernels import module_on_disk
from ...._host.machine import Machine
from ...._host.model.errors import GpufleetError
from ...._host.model.packages import Installed
from ...._host.model.versions import upstream_of
from ...._packages.model import PackageRequest, Target
from ...._packages.repositories import Repositories
from ..model import actions
from ..model.system import System
from ..plan.preflight import compiler_problem
from ..plan.review import review
from ..system import modules, toolchain
from ..system.package_cache import cache_packages, find_cached
from ..system.system import read_system


class PackageSteps:
    def __init__(self, machine: Machine, system: System, repositories: Repositories) -> None:
        self._machine = machine
        self._before = system
        self._repositories = repositories
        # The driver that was being built, until it is.
        self._unbuilt: Target | None = None
        self.replaced = False
        self._module_files: dict[str, dict[Path, Path]] = {}

    def download(self, transaction: actions.Transact) -> None:
        if transaction.request.install:
            self._repositories.manager.download(transaction.request)

    def cache(self, action: actions.CachePackages) -> list[str]:
        """Returns warnings. Going back must not wait for a repository, so only then may the download fail."""
        try:
            cache_packages(self._repositories.manager, action)
        except GpufleetError as error:
            if not self._repositories.manager.cached_packages:
                raise
            return [f"The packages of {action.driver.version} were not kept. {error}"]
        return []

    def take(self, action: object) -> None:
        manager = self._repositories.manager
        if isinstance(action, actions.AddRepository):
            manager.add_repository()
        elif isinstance(action, actions.AddEpel):
            manager.transact(PackageRequest({"epel-release": None}, pin=self._before.installed.pin))
        elif isinstance(action, actions.FinishInterrupted):
            manager.finish_interrupted()
        elif isinstance(action, actions.Transact):
            self._transact(action)
        elif isinstance(action, actions.Build):
            self._build(action.target, action.kernels)
        elif isinstance(action, actions.Pin):
            self._pin(action.others)
        elif isinstance(action, actions.Unpin):
            self._unpin(action.held)

    def build_log(self) -> list[str]:
        """What explains a failed build, if one has failed."""
        log = self._unbuilt and toolchain.failed_build_log(self._machine, self._unbuilt.version)
        if not log:
            return []
        tools = toolchain.read_toolchain(self._machine, self._before.distribution, self._before.running.release)
        return list(filter(None, (log, compiler_problem(tools))))

    def put_back(self) -> list[str]:
        """Returns sentences on how far that went."""
        before, manager = self._before.installed, self._repositories.manager
        request = _way_back(before, self._installed())
        try:
            if self._before.driver and (folder := find_cached(self._machine, *self._before.driver.identity)):
                manager.use_cached(folder)
                manager.offers()
            review(request, manager.simulate(request) or (), None)
        except GpufleetError as error:
            return [f"The previous packages cannot be put back, so do not reboot the host. {error}"]
        manager.write_pin(before.pin)
        with contextlib.suppress(GpufleetError):  # What counts is what the host has afterwards.
            manager.transact(request)
        now, previous = self._installed(), self._before.driver
        manager.hold([each for each in now.holdable if (old := before.get(each.name)) and old.held], previous)
        if now.version != before.version:
            return [f"Putting the previous packages back failed: the host has driver {now.version}. Do not reboot it."]
        if previous is None:
            return ["The driver's packages were removed again."]
        return [f"Driver {previous.version} was put back.", *self._put_modules_back(previous)]

    def _transact(self, transaction: actions.Transact) -> None:
        manager, target = self._repositories.manager, transaction.target
        manager.wait_for_lock()
        # Repairs and removals are not undone: what came before was broken, or is not wanted.
        self.replaced = target is not None and target != self._before.driver
        if self.replaced:
            for kernel in self._before.kernels:
                copies = modules.copy_module_files(self._machine, kernel.release, manager.scratch / "modules")
                self._module_files[kernel.release] = copies
            # If the run is cut off, the old pin must not drag the new packages back.
            manager.write_pin(transaction.request.pin)
        self._unbuilt = target
        manager.transact(transaction.request)
        self._unbuilt = None
        if target is None:
            manager.hold((), None)
        installed = self._installed()
        if target and installed.version != target.version:
            raise GpufleetError(f"The transaction left driver {installed.version} installed, not {target.version}.")

    def _build(self, target: Target, releases: tuple[str, ...]) -> None:
        """Packages build as they install, but they succeed even when they have skipped a kernel."""
        self._unbuilt = target
        for release in releases:
            wanted = (target.version, target.flavour)
            if module_on_disk(self._machine, release) != wanted:
                toolchain.build_module(self._machine, target.version, release)
                if (found := module_on_disk(self._machine, release)) != wanted:
                    module = f"module {found[0]} ({found[1]})" if found[0] else "no module"
                    raise GpufleetError(f"After the build, kernel {release} has {module} in place of {target}.")
        self._unbuilt = None

    def _pin(self, others: Mapping[str, str]) -> None:
        manager, system = self._repositories.manager, read_system(self._machine)
        installed = system.installed
        same_version = {name: each for name, each in others.items() if upstream_of(each) == installed.version}
        manager.write_pin({**same_version, **{package.base_name: package.version for package in installed.to_pin()}})
        manager.hold(installed.to_pin(), system.driver)

    def _unpin(self, held: tuple[str, ...]) -> None:
        manager, system = self._repositories.manager, read_system(self._machine)
        members = system.installed.holdable
        if system.driver:
            manager.hold([each for each in members if each.name in held], system.driver)
        manager.release([each.name for each in members if each.held and each.name not in held])
        manager.write_pin({})

    def _put_modules_back(self, previous: Target) -> list[str]:
        """Whatever broke the new driver's build may break the old one's too."""
        outcome = []
        for release, copies in self._module_files.items():
            if copies and module_on_disk(self._machine, release)[0] != previous.version:
                modules.restore_module_files(self._machine, release, copies)
                outcome.append(f"Its module did not build either, so kernel {release} has the earlier files again.")
        return outcome

    def _installed(self) -> Installed:
        return read_installed(self._machine, self._before.distribution)


def _way_back(before: Installed, now: Installed) -> PackageRequest:
    previous = {each.name: each.version for each in before.packages if each.is_versioned or each.is_follower}
    present = {each.name: each.version for each in now.packages if each.is_versioned or each.is_follower}
    return PackageRequest(
        install={name: version for name, version in previous.items() if present.get(name) != version},
        remove=tuple(name for name in present if name not in previous),
        pin={each.base_name: each.version for each in before.members},
    )
