"""Persistence mode, power limit, clocks and compute mode."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._host import store
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.session import Session
from ..._variables import Declared, value_of
from ..base import Resource
from .model import DEFAULT, SETTINGS
from .plan import plan_settings


class Settings(Resource):
    tag = "settings"

    def __init__(self, declared: Declared) -> None:
        self.entries = value_of(declared, "settings") or ()

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        return plan_settings(host, self.entries, store.load_clocks(session.machine, host.boot_id))

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        from .apply import take_settings

        take_settings(session, host, plan, self.entries)

    @staticmethod
    def restoring(before: Mapping[str, Any], touched: Mapping[str, list[str]]) -> Declared:
        entries = []
        for address, parts in touched.items():
            if gpu := before["gpus"].get(address):
                values = {"locked_clocks": DEFAULT, **gpu["settings"]}
                if chosen := {name: values[name] for name in SETTINGS if name in parts and name in values}:
                    entries.append({"gpus": [address], **chosen})
        return {"settings": entries}
