"""A part of what lies above the driver. It has the tag `stack`, and follows the driver."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from ..._host.distribution import read_distribution
from ..._host.model.errors import Deferred, Refused
from ..._host.model.host import Host
from ..._host.model.packages import Package
from ..._host.model.plan import Plan, Step
from ..._host.model.verb import Verb
from ..._host.pins import read_pins, write_pin
from ..._host.session import Session
from ..._packages.model import PackageRequest
from ..._variables import Declared, prefixed, value_of
from ..base import UNDOABLE, Asked, Resource
from ..driver.model.wanted import WantedDriver, parse_driver
from ..driver.system.system import read_system
from ..model import PartBefore, State
from ..workloads.model.wanted import REPOSITORY_OPTIONS

if TYPE_CHECKING:
    from .rules import Foundation
    from .source import Source

STACK = "stack"


class StackPart(Resource):
    """A subclass implements `plan_part` and, for the actions that are its own, `take`."""

    verbs, tag, takes_time = (*UNDOABLE, Verb.IMAGE), STACK, True
    # Of its steps, its pin and its key in `State`.
    name: ClassVar[str]
    # Those that ask for it, without "gpu_".
    variables: ClassVar[Collection[str]] = ()

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        # None unless this is a rollback.
        self.restoring = asked.to_restore(STACK)
        # Empty unless this part is to come back.
        self.earlier = self.restoring.before if self.restoring and self.restoring.has(self.name) else State()
        # It is a rollback that has this tag.
        self.is_undoing = self.restoring is not None and STACK in asked.tags
        self.needs_driver, self._declared = not self.is_undoing, asked.declared
        # A rollback goes by none of them.
        self.own_variables: Declared = asked.declared if self.restoring is None else {}

    @classmethod
    def is_chosen(cls, verb: Verb, tags: Collection[str], coming: Plan) -> bool:
        """With the tag `driver` alone it gets none of its variables, and only keeps up what it has set up before."""
        return verb in cls.verbs and (STACK in tags or "driver" in tags)

    def plan_part(self, session: Session, host: Host, coming: Plan) -> Plan:
        """It may raise `Refused`."""
        raise NotImplementedError

    def take(self, session: Session, host: Host, action: object) -> None:
        raise NotImplementedError

    def members(self, session: Session) -> tuple[Package, ...]:
        """The installed packages that its pin is for."""
        return ()

    def replacing(self, session: Session) -> contextlib.AbstractContextManager[object]:
        """Surrounds a transaction that replaces or removes a package."""
        return contextlib.nullcontext()

    def pin(self, session: Session) -> dict[str, str]:
        """That it has one shows that an earlier run has set the part up."""
        return read_pins(session.machine).get(self.name, {})

    def frozen(self, session: Session, declared: Declared) -> Mapping[str, str]:
        pin = self.pin(session)
        is_ours = pin or any(value_of(declared, name) for name in self.variables)
        return {**pin, **{each.name: each.version for each in self.members(session)}} if is_ours else {}

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        read_pins(session.machine)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        try:
            return self.plan_part(session, host, coming)
        except Refused as refusal:
            # What cannot come back must not keep the driver from coming back.
            return Plan(shortfalls=(str(refusal),)) if self.is_undoing else Plan(refusals=(str(refusal),))

    def plan_unfit(self, why: str, foundation: Foundation, *, is_ours: bool) -> Plan:
        """Of a part that is not asked for. A new driver must not break ours, unless that is how the host was."""
        return Plan(refusals=(why,)) if is_ours and foundation.is_new and not self.is_undoing else Plan(warnings=(why,))

    def plan_pin(self, session: Session, pin: Mapping[str, str]) -> Plan:
        from .model import RestorePin

        step = Step(self.name, "pin", "put the earlier one back" if pin else "remove it", action=RestorePin(pin))
        return Plan((step,) * (self.pin(session) != pin))

    def plan_pin_plugin(self, session: Session, host: Host) -> Plan:
        """For a part that needs no package of its own. dnf needs a plugin to keep its pin."""
        if self.pin(session) or read_system(session.machine).can_pin:
            return Plan()
        step = Step(self.name, "packages", "install dnf's versionlock plugin")
        return self.source(session, host).transaction(step, PackageRequest(pin_name=self.name), (), lambda _name: False)

    def plan_way_back(
        self,
        session: Session,
        host: Host,
        before: PartBefore,
        installed: Sequence[Package],
        owns: Callable[[str], object],
        *,
        has_units: bool = False,
    ) -> Plan:
        """The packages that it `owns`, and its pin, as they were."""
        earlier = {name: version for name, version in before["packages"].items() if owns(name)}
        now = {each.name: each.version if each.configured else None for each in installed if owns(each.name)}
        if now == earlier:
            return self.plan_pin(session, before["pin"])
        install = {name: version for name, version in earlier.items() if now.get(name) != version}
        request = PackageRequest(install, tuple(sorted(now.keys() - earlier)), earlier, pin_name=self.name)
        step = Step(self.name, "packages", "put the earlier packages back" if install else "remove the new packages")
        packages = self.source(session, host).transaction(step, request, installed, owns, has_units=has_units)
        return packages + self.plan_pin(session, before["pin"])

    def source(self, session: Session, host: Host) -> Source:
        from ..._packages.repositories import Repositories
        from .source import Source

        def open_source() -> Source:
            driver = prefixed(self._declared, "driver_")
            # With a state, the parser returns the way to the repositories.
            access = parse_driver({**{name: driver.get(name) for name in REPOSITORY_OPTIONS}, "state": "present"})
            repositories = Repositories(session.machine, read_distribution(session.machine), access or WantedDriver())
            return Source(session.scratch.enter_context(repositories), host, self.consent)

        self._source = session.shared(Source, open_source)
        return self._source

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        # A module's driver has its own word on these.
        needs_reboot, is_provisional, has_steps = session.reboot_required, session.provisional, session.admit(plan)
        session.reboot_required |= needs_reboot
        session.provisional |= is_provisional
        if has_steps:
            for step in (each for each in plan.steps if each.action is not None):
                self._take_step(session, host, step)

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        return {"host": [self.name]} if plan.steps else {}

    def _take_step(self, session: Session, host: Host, step: Step) -> None:
        from .model import IdleStep, Pin, RestorePin, Transact, versions_of, when_idle

        action, machine = step.action, session.machine
        if isinstance(action, Transact):
            self._source.prepare(action)
        # A download takes minutes, in which a job may have started.
        if isinstance(step, IdleStep) and (busy := when_idle(step, session.observe()).deferrals):
            raise Deferred(" ".join(busy))
        session.steps.append(step)
        if isinstance(action, Transact):
            with self.replacing(session) if action.replaces else contextlib.nullcontext():
                self._source.transact(action)
        elif isinstance(action, Pin):
            write_pin(
                machine, read_distribution(machine), self.name, {**action.others, **versions_of(self.members(session))}
            )
        elif isinstance(action, RestorePin):
            write_pin(machine, read_distribution(machine), self.name, action.pin)
        else:
            self.take(session, host, action)
