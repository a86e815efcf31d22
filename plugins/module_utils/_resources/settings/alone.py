"""The settings as their module has them, with no other resource after them."""

from __future__ import annotations

from collections.abc import Sequence

from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.targets import require_driver
from ..._host.session import Session
from ..boot.follow import follow_change
from .model import SettingsEntry
from .resource import Settings


class SettingsAlone(Settings):
    def __init__(self, entries: Sequence[SettingsEntry]) -> None:
        self.entries, self.layout = tuple(entries), ()

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        if self.entries and not session.check_mode:
            require_driver(host)
        return super().plan(session, host, coming)

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        super().apply(session, host, plan)
        follow_change(session, settings=self.entries)
