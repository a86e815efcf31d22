"""What jobs need to use the RDMA cards: libraries, locked memory, and a way to the GPUs' memory."""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING

from ..._host.machine import Machine
from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.recording import recorded
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Asked
from ..driver.model.wanted import parse_driver
from ..driver.resource import driver_options
from ..model import State
from ..stack.resource import StackPart
from .model import LIMITS_FILE, RESOURCE, UNIT_FILE, LoadPeermem, RdmaState

if TYPE_CHECKING:
    from .plan import Circumstances


@recorded("has_rdma")
def is_set_up(machine: Machine) -> bool:
    return machine.exists(LIMITS_FILE)


class Rdma(StackPart):
    """Where it is unset, a host that has had it only keeps its way to the GPUs' memory in step with the driver."""

    name, variables = RESOURCE, ("rdma_enabled",)

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._enabled: bool | None = value_of(self.own_variables, "rdma_enabled")
        self._does_without_gpudirect = "gpudirect" in (value_of(asked.declared, "health_ignore") or ())
        self._load_failure: str | None = None
        driver = parse_driver(driver_options(asked))
        # The boot unit goes with the driver, or it would fail at every boot.
        self.needs_driver, self._loses_driver = False, bool(driver and driver.absent)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        from .system import read_rdma_state

        is_set_up(session.machine)
        read_rdma_state(session.machine)

    def plan_part(self, session: Session, host: Host, coming: Plan) -> Plan:
        earlier, enabled = self.earlier.get("rdma"), self._enabled
        if not (earlier or enabled is not None or is_set_up(session.machine)):
            return Plan()
        from .plan import plan_enabled, plan_files, plan_peermem
        from .system import read_rdma_state

        state = self._state = read_rdma_state(session.machine)
        now = self._circumstances(session, host, state, coming)
        source = functools.partial(self.source, session, host)
        if earlier:
            from .packages import plan_removal

            return plan_files(host, state, earlier["files"], now) + plan_removal(
                host, state, earlier["packages"], source
            )
        if self._loses_driver and enabled is not False:
            return plan_files(host, state, {path: state.files[path] for path in state.files.keys() - {UNIT_FILE}}, now)
        if enabled is None:
            return plan_peermem(host, state, now)
        if not enabled:
            return plan_files(host, state, {}, now)
        if state.has_tools if state.vendor else not state.lacking:
            return plan_enabled(host, state, now)
        from .packages import plan_install

        return plan_install(state, source) + plan_enabled(host, state, now)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import prove_libraries

        super().apply(session, host, plan)
        if self._enabled and not session.check_mode and any(step.target == "packages" for step in plan.steps):
            prove_libraries(session)

    def take(self, session: Session, host: Host, action: object) -> None:
        from .apply import load_peermem, take

        if isinstance(action, LoadPeermem):
            # The host works without it, so the next plan names the failure, and the rest of the change goes on.
            self._load_failure = load_peermem(session)
        else:
            take(session, self._state, action)

    def waits_for_reboot(self, host: Host, step: Step) -> bool:
        return False

    def snapshot(self, session: Session, host: Host) -> State:
        from .system import read_files, read_versions

        return {"rdma": {"files": read_files(session.machine), "packages": sorted(read_versions(session.machine))}}

    def export(self, session: Session, host: Host) -> dict[str, object]:
        return {"gpu_rdma_enabled": True} if is_set_up(session.machine) else {}

    def frozen(self, session: Session, declared: Declared) -> Mapping[str, str]:
        from .system import read_versions

        is_ours = value_of(declared, "rdma_enabled") or is_set_up(session.machine)
        return read_versions(session.machine) if is_ours else {}

    def _circumstances(self, session: Session, host: Host, state: RdmaState, coming: Plan) -> Circumstances:
        from ..workloads.system.containers import running_containers
        from .plan import Circumstances

        is_new = (coming.driver, coming.driver_flavour) != (host.driver.on_disk, state.next_boot.flavour)
        changes_driver = is_new and any(step.resource == "driver" for step in coming.steps)
        # Few runs need the look at every process that finds the containers.
        is_taken_back = self.is_undoing or (self._enabled is False and state.files)
        reloads = is_taken_back or (self._enabled and not all(each.starts_unlimited for each in state.starters))
        return Circumstances(
            coming_flavour=coming.driver_flavour if changes_driver else None,
            load_failure=self._load_failure,
            needs_gpudirect=bool(self._enabled) and not self._does_without_gpudirect,
            may_lose_gpudirect=self._does_without_gpudirect or self.restoring is not None,
            may_reload_systemd=not (reloads and any(each.has_gpus for each in running_containers(session.machine))),
        )
