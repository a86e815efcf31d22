"""The driver, its pin and Fabric Manager."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..._host.kernels import next_release, running_release
from ..._host.model.driver_support import defects
from ..._host.model.errors import Refused
from ..._host.model.host import Host
from ..._host.model.plan import Plan, RebootNeed, Step
from ..._host.model.system import OPTIONS_FILE
from ..._host.model.targets import require_driver
from ..._host.model.verb import Verb
from ..._host.session import Session
from ..._variables import Declared, prefixed, value_of
from ..base import ALWAYS, MAY_REBOOT, Asked, Resource
from ..ecc.resource import wanted_ecc
from ..kernel.resource import kernel_reboot, kernel_to_restore
from ..mig.resource import wanted_layout
from ..model import DriverBefore, Snapshot, State
from ..settings.resource import wanted_settings
from .model.actions import Reload, RenewFabric
from .model.wanted import SOURCES, parse_driver
from .plan.files import parse_options
from .system.system import read_system


def driver_options(asked: Asked) -> dict[str, Any]:
    """What `parse_driver` takes. A snapshot replaces those that say which driver, and not those of the way to it."""
    declared = prefixed(asked.declared, "driver_")
    if (snapshot := _to_restore(asked)) is None:
        return declared
    options: dict[str, Any] = dict.fromkeys(("version", "state", "source", "kernel_module", "module_options"))
    if removes_driver(asked):
        options.update(state="absent")
    elif driver := _earlier_driver(snapshot):
        source = driver["source"] if driver["source"] in SOURCES else None
        options.update(version=driver["version"], source=source, kernel_module=driver["module"])
        options.update(allow_downgrade=True, module_options=driver.get("options"))
        if source not in (None, "nvidia"):
            options.update(repository_url=None)  # A mirror is of NVIDIA's repository.
    if asked.verb is Verb.SETUP and "module_options" in declared:
        del options["module_options"]
    return {**declared, **options}


def removes_driver(asked: Asked) -> bool:
    """Only if the change installed it. A driver that had no module for its kernel still had a source."""
    if (snapshot := _to_restore(asked)) is None or not snapshot.has("driver"):
        return False
    return not (snapshot.before["driver"]["version"] or snapshot.before["driver"]["source"])


def _to_restore(asked: Asked) -> Snapshot | None:
    return asked.driver_snapshot or asked.to_restore("driver")


def _earlier_driver(snapshot: Snapshot | None) -> Mapping[str, Any]:
    is_known = snapshot and snapshot.has("driver") and snapshot.before["driver"]["version"]
    return dict(snapshot.before["driver"]) if snapshot and is_known else {}


class Driver(Resource):
    """It is planned in every run, since the other resources need one that answers."""

    verbs, tag, takes_time = (*MAY_REBOOT, Verb.IMAGE), ALWAYS, True
    # The one that a rollback is to boot.
    _earlier_kernel: str | None = None

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        if type(self).__name__ in asked.progress.applied:  # A reload that has not worked is left to the reboot.
            self.consent = replace(self.consent, reload=False)
        self.wanted = parse_driver(driver_options(asked))
        if self.wanted and (held := _earlier_driver(_to_restore(asked)).get("unpinned")) is not None:
            self.wanted = replace(self.wanted, unpinned=tuple(held))
        self._earlier_kernel = kernel_to_restore(asked)
        self.may_remove = not removes_driver(asked) or value_of(asked.declared, "driver_allow_removal")
        self.absent = bool(self.wanted and self.wanted.absent)
        self.is_needed = wanted_ecc(asked)[0] is not None or bool(wanted_layout(asked) or wanted_settings(asked))

    def require_consistent(self) -> None:
        if self.absent and self.is_needed:
            raise Refused(
                "gpu_driver_state is absent, and ECC, MIG and settings need a driver. Unset one or the other."
            )

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        self.require_consistent()
        plan = Plan()
        if (kernel := self._earlier_kernel) and self._lacks_only_its_kernel(session, host):
            return Plan(reboots=(kernel_reboot(kernel, staged=next_release(session.machine) == kernel),))
        if self.wanted:
            from ..._packages.repositories import Repositories
            from .planning import plan_with

            system = read_system(session.machine)
            repositories = Repositories(session.machine, system.distribution, self.wanted)
            self._repositories = session.scratch.enter_context(repositories)
            plan = plan_with(session, host, system, repositories, self.wanted, self.consent)
        elif host.driver.loaded:
            plan = Plan(warnings=defects(host.driver.loaded, host.device_ids))
        if plan.steps and not self.may_remove:
            refusal = "The change installed the driver, so undoing it removes the driver."
            return Plan(refusals=(f"{refusal} To permit that, set gpu_driver_allow_removal: true.",))
        if self.is_needed and not (plan.steps or plan.reboots or plan.refusals or host.driver.is_unseen):
            if host.driver.awaits_reboot:
                waiting = f"driver {host.driver.on_disk}"
                return plan + Plan(reboots=(RebootNeed(waiting, waiting, staged=True),))
            require_driver(host)
        return plan

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .planning import record_driver

        record_driver(session.machine)

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        from .unasked import plan_unseen_driver

        return plan_unseen_driver(host, self.wanted) if self.wanted else Plan()

    def _lacks_only_its_kernel(self, session: Session, host: Host) -> bool:
        """The right driver is installed, and does not work on the kernel that a rollback is about to leave."""
        is_installed = not self.absent and (self.wanted and self.wanted.version) in (None, host.driver.library)
        return is_installed and not host.answers and running_release(session.machine) != self._earlier_kernel

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply.converge import DriverRun

        if self.wanted:  # Only then has it steps.
            run = DriverRun(session, host, self._repositories, self.wanted, self.consent)
            run.converge(plan)
            self.consent = run.consent  # A reload that did not work is left to the reboot.

    def needs_gpus_closed(self, plan: Plan) -> bool:
        return any(isinstance(step.action, (Reload, RenewFabric)) for step in plan.steps)

    def waits_for_reboot(self, host: Host, step: Step) -> bool:
        return False

    def snapshot(self, session: Session, host: Host) -> State:
        driver, system = host.driver, read_system(session.machine)
        options = parse_options(system.files.get(OPTIONS_FILE, ""))
        snapshot: DriverBefore = {
            "version": driver.loaded or driver.library or driver.on_disk or system.installed.version,
            "source": driver.source,
            "module": driver.kernel_module or system.flavour,
            "worked": host.answers,
            "options": {f"{option.module}.{option.name}": option.value for option in options},
            "unpinned": None
            if system.installed.pin
            else [each.name for each in system.installed.holdable if each.held],
        }
        return {"driver": snapshot}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {"host": ["driver"]} if plan.steps else {}
