"""Asks a host's repositories for a driver, and has the package manager simulate getting it."""

from __future__ import annotations

import contextlib
import functools
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from ..._host.machine import Machine
from ..._host.model.errors import GpufleetError, Refused
from ..._host.model.host import Host
from .model.actions import Target, Transact
from .model.packages import Change, Package, Request
from .model.system import Distribution, System
from .model.wanted import WantedDriver
from .plan.goal import unbuilt_kernels
from .plan.headers import header_metapackages, headers_for
from .plan.preflight import check_direction
from .plan.request import request_for, request_for_removal
from .plan.review import review
from .plan.steps import Sourcing
from .plan.target import choose_source, choose_target
from .system.packages.manager import PackageManager
from .system.packages.repository import LAYOUT, fetch_repository, locate


class Repositories:
    """Owns the package manager's scratch folder, which exists only once something has been asked."""

    def __init__(self, machine: Machine, distribution: Distribution, wanted: WantedDriver) -> None:
        self.machine = machine
        self.distribution = distribution
        self.wanted = wanted
        self.offers: tuple[Package, ...] = ()
        self._scratch: Path | None = None

    def __enter__(self) -> Repositories:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        if self._scratch:
            shutil.rmtree(self._scratch, ignore_errors=True)
        if isinstance(error, OSError):
            # Most likely the disk is full.
            raise GpufleetError(f"The driver's packages cannot be worked on: {error}.") from error

    @functools.cached_property
    def manager(self) -> PackageManager:
        # Every import costs every host at every run, so what few runs need waits until then.
        from .system.packages.apt import Apt
        from .system.packages.dnf import Dnf

        # A driver is most of a gigabyte, and /tmp may be in memory.
        self._scratch = Path(tempfile.mkdtemp(prefix="gpufleet-", dir=self.machine.path("/var/tmp")))
        kind = Dnf if self.distribution.family == "rpm" else Apt
        return kind(self.machine, self.distribution, self.wanted, self._scratch)

    def source(self, host: Host, system: System, kept: Target | None) -> tuple[Target, Sourcing]:
        """Get a new driver, or what the kept one lacks."""
        self.offers, warnings = self.manager.offers()
        try:
            if self._lacks_repository(system):
                self.manager.try_repository(fetch_repository(self.distribution, self.wanted))
                self.offers, warnings = self.manager.offers()
            target = kept or choose_target(host, system, self.wanted, self.offers)
            check_direction(system, self.wanted, target)
            sourcing = self._transaction(host, system, target, kept=kept is not None)
        except Refused as refusal:
            # A repository that did not answer is the likelier cause.
            raise Refused(" ".join((str(refusal), *warnings))) from None
        trial = self.manager.trial
        warnings += self._no_way_back(system, kept)
        return target, replace(sourcing, new_repository=str(trial.url) if trial else None, warnings=warnings)

    def source_removal(self, system: System) -> Sourcing:
        request = request_for_removal(system)
        return self._simulated(system, request, None) if request.remove else Sourcing()

    def _lacks_repository(self, system: System) -> bool:
        if choose_source(system, self.wanted, self.offers) != "nvidia":
            return False
        if self.wanted.repository_url:
            return not self.manager.has_source(str(locate(self.distribution, self.wanted)))
        # The host may have a mirror under any name.
        served = any(offer.source == "nvidia" and offer.is_module for offer in self.offers)
        return not served and not self.manager.has_source(LAYOUT)

    def _transaction(self, host: Host, system: System, target: Target, *, kept: bool) -> Sourcing:
        request = request_for(host, system, target, self.offers, kept=kept)
        kernels = unbuilt_kernels(system, target)
        request = replace(request, install={**request.install, **headers_for(system, kernels, self.offers)})
        if kernels and self._needs_epel(system):
            return replace(_unsimulated(system, request, target), needs_epel=True)
        if kernels and (extras := header_metapackages(system, self.offers)):
            # They are worth having, but not at the price of a refusal, as when they would bring a new kernel.
            with contextlib.suppress(Refused):
                return self._simulated(system, replace(request, install={**request.install, **extras}), target)
        return self._simulated(system, request, target)

    def _simulated(self, system: System, request: Request, target: Target | None) -> Sourcing:
        changes = self.manager.simulate(request)
        if changes is None:
            return _unsimulated(system, request, target)
        review(request, changes, target)
        return Sourcing(Transact(request, changes, target))

    def _needs_epel(self, system: System) -> bool:
        names = {package.name for package in (*self.offers, *system.installed.packages)}
        if self.distribution.family != "rpm" or "dkms" in names:
            return False
        if "epel-release" not in names or system.installed.get("epel-release"):
            raise Refused("The driver is built by dkms, which no enabled repository offers. Enable EPEL on the host.")
        return True

    def _no_way_back(self, system: System, kept: Target | None) -> tuple[str, ...]:
        present = system.installed.module
        if (
            kept
            or not present
            or any((each.name, each.version) == (present.name, present.version) for each in self.offers)
        ):
            return ()
        return (f"Driver {present.upstream} is no longer on offer, so it cannot be put back if the change fails.",)


def _unsimulated(system: System, request: Request, target: Target | None) -> Sourcing:
    present = {package.name: package.version for package in system.installed.packages}
    changes = [Change(name, present.get(name), version or "any version") for name, version in request.install.items()]
    changes += [Change(name, present[name], None) for name in request.remove]
    moving = tuple(change for change in changes if change.before != change.after)
    return Sourcing(Transact(request, moving, target), provisional=True)
