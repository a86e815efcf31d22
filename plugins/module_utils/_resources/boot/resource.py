"""What a host keeps for use at boot."""

from __future__ import annotations

from dataclasses import replace

from ..._host import store
from ..._host.hardware import noted_gpus, remembered_gpus
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.runtime import interpreter_in, unit_text
from ..._host.session import Session
from ..._saved.state import saved_host
from ..._variables import Declared
from ..base import ALWAYS, MAY_REBOOT, Asked, Resource
from ..driver.resource import removes_driver
from ..mig.resource import wanted_layout
from ..model import State
from ..settings.resource import wanted_settings
from ..workloads.resource import wanted_handover
from .files import read_boot_files, with_interpreter
from .plan.steps import plan_boot, plan_note, plan_removal, plan_runtime, plan_unit


class _Stored(Resource):
    verbs, tag = MAY_REBOOT, ALWAYS

    def __init__(self, asked: Asked) -> None:
        # A rollback takes the driver away, and with it all that there was to restore.
        self.is_removed = removes_driver(asked)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import run_boot_plan

        run_boot_plan(session, plan)
        session.gpus.prefer_nvml()


class RuntimeFiles(_Stored):
    """The core, nvidia-ml-py, the unit's text and the note of the GPUs. They are our own, and so are never drift."""

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        files = read_boot_files(session.machine)
        if self.is_removed or not (coming.steps or files.digests or files.unit_text):
            return Plan()
        files = with_interpreter(session.machine, files)
        plan = plan_runtime(files, session.shipped.digests)
        plan += plan_unit(files) if files.unit_enabled and files.python.path else Plan()
        count = max(len(host.gpus), remembered_gpus(session.machine))
        count = count if session.expected_gpus is None else max(session.expected_gpus, len(host.gpus))
        return plan + plan_note(noted_gpus(session.machine), count)


class Boot(_Stored):
    """The record of the layout and settings, and the unit that restores them."""

    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self.layout, self.settings = wanted_layout(asked), wanted_settings(asked)
        self.earlier = asked.snapshot.before.get("boot") if asked.snapshot else None
        self.names_devices = any(each is not None for each in wanted_handover(asked).files.values())

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        files, locked = read_boot_files(session.machine), store.load_clocks(session.machine, host.boot_id)
        if self.is_removed:
            return plan_removal(files)
        files = replace(files, names_devices=files.names_devices or self.names_devices)
        if self.layout or self.settings or self.earlier or files.saved or files.names_devices:
            files = with_interpreter(session.machine, files)
        # A unit that differs in anything but its Python still works, and is left to RuntimeFiles.
        if interpreter_in(files.unit_text) == files.python.path:
            files = replace(files, unit_text=unit_text(files.python.path))
        return plan_boot(host, self.layout, self.settings, locked, files, {}, foresee=True, earlier=self.earlier)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        with_interpreter(session.machine, read_boot_files(session.machine))

    def snapshot(self, session: Session, host: Host) -> State:
        """All that a reboot would wipe. MIG and the settings are restored from it."""
        locked = store.load_clocks(session.machine, host.boot_id)
        return {"gpus": saved_host(host, locked), "boot": store.load_saved(session.machine)}
