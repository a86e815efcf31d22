"""What a preview can say of a driver's packages, with no repository to ask."""

from __future__ import annotations

from dataclasses import replace

from ..._host.model.host import Host
from ..._host.model.plan import Plan, RenamingStep
from ..._host.model.system import Distribution, Kernel
from ..._host.model.versions import branch_of
from ..._packages.model import PackageChange, PackageRequest, Target
from .model.actions import Transact
from .model.system import System
from .model.wanted import INSTALLED, WantedDriver
from .plan import prebuilt
from .plan.hardware import check_hardware, choose_flavour
from .plan.preflight import check_direction
from .plan.steps import Sourcing
from .plan.target import choose_source
from .sourcing import Sourcer


class UnaskedSourcer(Sourcer):
    """It takes the wanted driver to be on offer. Of a branch that the host does not have, it knows only the number."""

    def source(self, host: Host, system: System, staying: Target | None) -> tuple[Target, Sourcing]:
        target = staying or self._target(host, system)
        check_direction(host, system, self.wanted, target)
        moving = [each.name for each in system.installed.members if not staying or each.upstream != target.version]
        return target, self._simulated(system, PackageRequest(dict.fromkeys(moving, target.version)), target)

    def source_pin_plugin(self, system: System) -> Sourcing:
        return self._simulated(system, PackageRequest(), system.driver)

    def _target(self, host: Host, system: System) -> Target:
        wanted, present = self.wanted, system.installed.version
        version = present if present and wanted.accepts(present) else str(wanted.version)
        source = choose_source(system, wanted, ())
        target = Target(version, source, choose_flavour(host, system, wanted, branch_of(version)))
        is_prebuilt = source == prebuilt.SOURCE and (system.signed_only or not system.installed.uses_dkms)
        return replace(target, prebuilt=is_prebuilt)

    def _simulated(self, system: System, request: PackageRequest, target: Target | None) -> Sourcing:
        known = (each for each in system.installed.packages if each.name in (*request.install, *request.remove))
        changes = tuple(PackageChange(each.name, each.version, request.install.get(each.name)) for each in known)
        changes = changes or (PackageChange("the driver's packages", None, "any version"),)
        return Sourcing(Transact(request, changes, target), provisional=True, is_unasked=True)


def plan_unseen_driver(host: Host, wanted: WantedDriver) -> Plan:
    """For a host of which only the GPUs are known."""
    if wanted.absent:
        return Plan((RenamingStep("driver", "packages", "remove the driver, if it has one"),))
    if wanted.version is None or wanted.version == INSTALLED:
        return Plan()
    branch, kernel = branch_of(wanted.version), Kernel("unknown")
    check_hardware(host, branch, choose_flavour(host, System(Distribution(), kernel, kernel), wanted, branch))
    step = RenamingStep("driver", "packages", f"install driver {wanted.version}, unless it has it")
    return Plan((step,), driver=wanted.version)
