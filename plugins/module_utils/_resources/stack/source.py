"""Asks a host's repositories for a part's packages, and has the package manager simulate getting them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from ..._host import rpm
from ..._host.distribution import read_installed
from ..._host.model.consent import Consent
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._packages.model import PackageChange, PackageRequest
from ..._packages.repositories import Repositories
from ..._packages.repository import LAYOUT, fetch_repository, locate
from ..driver.plan.request import VERSIONLOCK
from ..workloads.plan.containers import guard_reload
from ..workloads.system.containers import running_containers
from .model import Transact, plan_transaction, replaces, review

T = TypeVar("T")


class Source:
    """The parts share one for each look at the host, so that the lists are refreshed once."""

    def __init__(self, repositories: Repositories, host: Host, consent: Consent) -> None:
        self._repositories, self._host, self._consent = repositories, host, consent
        self._machine, self._distribution = repositories.machine, repositories.distribution
        # Of the repositories that did not answer. None until the lists are refreshed.
        self._trouble: tuple[str, ...] | None = None
        # The part whose transaction gives the host the repository on trial.
        self._adder: str | None = None

    def offers(self, globs: Sequence[str]) -> tuple[Package, ...] | None:
        """What the host's repositories have of these names. None in a preview, which can ask none."""
        if self._distribution.family is None:
            raise Refused(f"Packages are installed with apt or dnf, and {self._distribution.name} has neither.")
        if self._machine.is_snapshot:
            return None
        offers, trouble = self._repositories.manager.offers_named(globs, refresh=self._trouble is None)
        self._trouble = (*(self._trouble or ()), *trouble)
        return offers

    def choose(self, globs: Sequence[str], coming: Plan, pick: Callable[[Sequence[Package]], T]) -> T | None:
        """What `pick` makes of the offers, or None in a preview. It raises `Refused` if none of them will do.

        NVIDIA's repository is then tried if the host lacks it, since distributions have older packages of these names.
        The host gets it only with a transaction.
        """
        if (offers := self.offers(globs)) is None:
            return None
        try:
            return pick(offers)
        except Refused as refusal:
            if any(map(_is_nvidias, offers)) or not self._try_nvidias(coming):
                raise self.refusal(str(refusal)) from None
        return self.choose(globs, coming, pick)

    def _try_nvidias(self, coming: Plan) -> bool:
        manager, access = self._repositories.manager, self._repositories.access
        address = str(locate(self._distribution, access)) if access.repository_url else LAYOUT
        # A mirror that does not answer is no reason to go to NVIDIA.
        if self._trouble or manager.trial or manager.has_source(address):
            return False
        installed = read_installed(self._machine, self._distribution)
        if installed.version and not (installed.pinned or coming.driver):
            raise Refused(
                "The host lacks NVIDIA's repository, and adding it would expose the unpinned driver to upgrades. "
                'Set gpu_driver_version ("installed" freezes it).'
            )
        manager.try_repository(fetch_repository(self._distribution, access))
        self._trouble = None
        return True

    def refusal(self, why: str) -> Refused:
        """A repository that did not answer is the likelier cause."""
        return Refused(" ".join(dict.fromkeys((why, *(self._trouble or ())))))

    def transaction(
        self,
        step: Step,
        request: PackageRequest,
        installed: Sequence[Package],
        owns: Callable[[str], object],
        *,
        has_units: bool = False,
    ) -> Plan:
        """The plan of one step. `installed` are the part's packages. Only those that it `owns` may go or be lowered.

        Packages that have systemd units reload systemd.
        """
        present = {package.name: package for package in installed}
        request = self._completed(request)
        changes = None if self._machine.is_snapshot else self._simulate(request)
        is_provisional = changes is None
        if changes is None:
            asked = {name: version or "any version" for name, version in request.install.items()}
            before = {name: package.version for name, package in present.items()}
            stated = {**asked, **dict.fromkeys(request.remove)}.items()
            changes = tuple(PackageChange(name, before.get(name), to) for name, to in stated if before.get(name) != to)
        review(step.summary, changes, present, owns)
        trial = None if self._machine.is_snapshot else self._repositories.manager.trial
        self._adder = self._adder or (step.resource if trial else None)
        summary = f"{step.summary}, from {trial.url}" if trial and step.resource == self._adder else step.summary
        step = replace(step, summary=summary, action=Transact(request, replaces(changes)))
        plan = plan_transaction(step, changes, self._host)
        if has_units:
            plan = replace(plan, steps=()) + guard_reload(
                plan.steps[0], running_containers(self._machine), self._consent
            )
        return plan + Plan(warnings=tuple(dict.fromkeys(self._trouble or ())), provisional=is_provisional)

    def prepare(self, action: Transact) -> None:
        """All of a transaction that changes nothing yet."""
        manager = self._repositories.manager
        if action.request.install:
            manager.download(action.request)
        manager.wait_for_lock()

    def transact(self, action: Transact) -> None:
        manager = self._repositories.manager
        if read_installed(self._machine, self._distribution).interrupted:
            manager.finish_interrupted()
        manager.add_repository()
        manager.transact(action.request)

    def _completed(self, request: PackageRequest) -> PackageRequest:
        """The driver's pin holds in the transaction too, and dnf needs a plugin to keep any."""
        install = dict(request.install)
        if request.pin_name and self._distribution.family == "rpm" and not self._machine.is_snapshot:
            if rpm.locks_are_disabled(self._machine):
                raise Refused(
                    f"dnf's versionlock plugin is off, so no pin would hold. Enable it in {rpm.LOCK_SETTINGS}."
                )
            install.update({} if rpm.can_lock(self._machine) else {VERSIONLOCK: None})
        pin = {**read_installed(self._machine, self._distribution).pin, **request.pin}
        return replace(request, install=install, pin=pin)

    def _simulate(self, request: PackageRequest) -> tuple[PackageChange, ...] | None:
        if self._trouble is None and request.install:
            self.offers(list(request.install))
        try:
            return self._repositories.manager.simulate(request)
        except Refused as refusal:
            raise self.refusal(str(refusal)) from None


def _is_nvidias(offer: Package) -> bool:
    """The host may have a mirror under any name. NCCL's revision is of a kind of its own."""
    return offer.source == "nvidia" or "+cuda" in offer.version
