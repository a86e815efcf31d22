"""Persistence mode, power limit, clocks and compute mode."""

from __future__ import annotations

from ..._host import store
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._saved.state import SETTINGS
from ..._variables import Declared, value_of
from ..base import UNDOABLE, Asked, Resource
from ..mig.plan.steps import entries_by_gpu
from ..mig.resource import wanted_layout
from .daemon import record_daemon, with_daemon
from .model import DEFAULT, SettingsEntry, as_stored, parse_settings
from .plan import plan_settings


def wanted_settings(asked: Asked) -> tuple[SettingsEntry, ...]:
    if (snapshot := asked.to_restore("settings")) is None:
        return tuple(value_of(asked.declared, "settings") or ())
    entries = []
    for address, parts in snapshot.touched.items():
        if gpu := snapshot.before["gpus"].get(address):
            values = {"locked_clocks": DEFAULT, **gpu["settings"]}
            if chosen := {name: values[name] for name in SETTINGS if name in parts and name in values}:
                entries.append({"gpus": [address], **chosen})
    return tuple(map(as_stored, parse_settings(entries, "gpu_settings")))


class Settings(Resource):
    verbs, tag = UNDOABLE, "settings"
    needs_gpus_for = ("settings",)
    follows_devices = True  # A compute mode that a GPU has can rule MIG out.

    def __init__(self, asked: Asked) -> None:
        self.entries, self.layout = wanted_settings(asked), wanted_layout(asked)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        modes = {gpu.pci_address: entry.enabled for gpu, entry in entries_by_gpu(host, self.layout)}
        plan = plan_settings(host, self.entries, store.load_clocks(session.machine, host.boot_id), modes)
        return with_daemon(session.machine, host, plan)

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        record_daemon(session.machine, host)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import take_settings

        take_settings(session, host, plan, self.entries)
