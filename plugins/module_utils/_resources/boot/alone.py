"""The boot restore as its module has it. It also does what a setup leaves to OwnCopy."""

from __future__ import annotations

from collections.abc import Sequence

from ..._host import store
from ..._host.model.host import Host
from ..._host.model.plan import Plan
from ..._host.model.targets import require_driver
from ..._host.session import Session
from ..mig.model import Layout
from ..settings.model import SettingsEntry
from .files import read_boot_files, with_interpreter
from .plan.steps import plan_boot
from .resource import Boot


class BootAlone(Boot):
    def __init__(self, layout: Layout, settings: Sequence[SettingsEntry]) -> None:
        self.layout, self.settings = layout, tuple(settings)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        layout, settings = self.layout, self.settings
        if (layout or settings) and not session.check_mode:
            require_driver(host)
        locked, files = store.load_clocks(session.machine, host.boot_id), read_boot_files(session.machine)
        if layout or settings or files.saved or files.names_devices or files.digests:
            files = with_interpreter(session.machine, files)
        return plan_boot(host, layout, settings, locked, files, session.shipped.digests, foresee=session.check_mode)
