"""Asks a host's repositories for a driver, and has the package manager simulate getting it."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan
from ..._packages.manager import PackageManager
from ..._packages.model import PackageChange, PackageRequest, Target
from ..._packages.repositories import Repositories
from ..._packages.repository import LAYOUT, fetch_repository, locate
from .model.actions import Transact
from .model.system import System
from .model.wanted import WantedDriver
from .plan.goal import unbuilt_kernels
from .plan.headers import header_metapackages, headers_for, tools_for
from .plan.prebuilt import with_kind_of_module
from .plan.preflight import check_direction
from .plan.request import VERSIONLOCK, request_for, request_for_removal
from .plan.review import review
from .plan.steps import Sourcing
from .plan.target import choose_source, choose_target
from .plan.way_back import plan_way_back
from .system.package_cache import find_cached


class Sourcer:
    def __init__(self, repositories: Repositories, wanted: WantedDriver) -> None:
        self._repositories = repositories
        self.machine, self.distribution = repositories.machine, repositories.distribution
        self.wanted = wanted
        self.offers: tuple[Package, ...] = ()

    @property
    def manager(self) -> PackageManager:
        return self._repositories.manager

    def source(self, host: Host, system: System, staying: Target | None) -> tuple[Target, Sourcing]:
        """Get a new driver, or what the one that stays lacks."""
        wanted = self.wanted
        folder = None if staying else find_cached(self.machine, wanted.version, wanted.source, wanted.kernel_module)
        copies = self.manager.use_cached(folder) if folder else ()
        self.offers, warnings = self.manager.offers()
        if copies:
            with contextlib.suppress(Refused):  # The repositories may have what the copies lack.
                return self._from_copies(host, system, copies)
        try:
            if self._lacks_repository(system):
                self.manager.try_repository(fetch_repository(self.distribution, wanted))
                self.offers, warnings = self.manager.offers()
            target = with_kind_of_module(
                system, staying or choose_target(host, system, wanted, self.offers), self.offers
            )
            check_direction(host, system, wanted, target)
            sourcing = self._transaction(host, system, target, self.offers, stays=staying is not None)
        except Refused as refusal:
            # A repository that did not answer is the likelier cause.
            raise Refused(" ".join((str(refusal), *warnings))) from None
        trial = self.manager.trial
        sourcing = replace(sourcing, new_repository=str(trial.url) if trial else None, warnings=warnings)
        return target, replace(sourcing, way_back=self._way_back(host, system, target))

    def source_pin_plugin(self, system: System) -> Sourcing:
        """Without it, dnf keeps no pin."""
        self.offers, warnings = self.manager.offers()
        return replace(self._simulated(system, PackageRequest({VERSIONLOCK: None}), system.driver), warnings=warnings)

    def source_removal(self, system: System) -> Sourcing:
        request = request_for_removal(system)
        return self._simulated(system, request, None) if request.remove else Sourcing()

    def _from_copies(self, host: Host, system: System, copies: tuple[Package, ...]) -> tuple[Target, Sourcing]:
        """Exactly the packages that the host had, so that nothing is downloaded."""
        offers = (*copies, *(offer for offer in self.offers if not (offer.is_versioned or offer.serves)))
        target = with_kind_of_module(system, choose_target(host, system, self.wanted, offers), offers)
        check_direction(host, system, self.wanted, target)
        sourcing = self._transaction(host, system, target, offers, stays=False)
        return target, replace(sourcing, way_back=self._way_back(host, system, target))

    def _way_back(self, host: Host, system: System, target: Target) -> Plan:
        present = system.driver
        if present in (None, target) or find_cached(self.machine, *(present or target).identity):
            return Plan()
        return plan_way_back(host, system, self.offers)

    def _lacks_repository(self, system: System) -> bool:
        if choose_source(system, self.wanted, self.offers) != "nvidia":
            return False
        if self.wanted.repository_url:
            return not self.manager.has_source(str(locate(self.distribution, self.wanted)))
        # The host may have a mirror under any name.
        served = any(offer.source == "nvidia" and offer.is_module for offer in self.offers)
        return not served and not self.manager.has_source(LAYOUT)

    def _transaction(
        self, host: Host, system: System, target: Target, offers: Sequence[Package], *, stays: bool
    ) -> Sourcing:
        request = request_for(host, system, target, offers, stays=stays)
        kernels = unbuilt_kernels(system, target)
        needs = {**headers_for(system, kernels, self.offers), **tools_for(system, kernels, target.flavour, self.offers)}
        request = replace(request, install={**request.install, **needs})
        if kernels and self._needs_epel(system):
            return replace(_unsimulated(system, request, target), needs_epel=True)
        if kernels and (extras := header_metapackages(system, self.offers)):
            # They are worth having, but not at the price of a refusal, as when they would bring a new kernel.
            with contextlib.suppress(Refused):
                return self._simulated(system, replace(request, install={**request.install, **extras}), target)
        return self._simulated(system, request, target)

    def _simulated(self, system: System, request: PackageRequest, target: Target | None) -> Sourcing:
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


def _unsimulated(system: System, request: PackageRequest, target: Target | None) -> Sourcing:
    present = {package.name: package.version for package in system.installed.packages}
    changes = [
        PackageChange(name, present.get(name), version or "any version") for name, version in request.install.items()
    ]
    changes += [PackageChange(name, present[name], None) for name in request.remove]
    moving = tuple(change for change in changes if change.before != change.after)
    return Sourcing(Transact(request, moving, target), provisional=True)
