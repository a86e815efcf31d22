"""What the engine needs of a resource."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._host.model.consent import parse_consent
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.session import Session
from .._variables import Declared


class Resource:
    """One is made for each request, and parses its variables then.

    Every import costs every host at every run, so a resource imports its applier only in `apply`.
    """

    # The tag that chooses it. None means every run.
    tag: str | None = None

    def __init__(self, declared: Declared) -> None:
        self.consent = parse_consent(declared)

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        """Writes nothing. `coming` is what the driver and the resources before this one have yet to do."""
        raise NotImplementedError

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        """Take the steps of the latest plan under the host's lock, and check them on the host."""
        raise NotImplementedError

    def snapshot(self, session: Session, host: Host) -> dict[str, Any]:
        """Its keys of the state before a change."""
        return {}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        """What a rollback of this plan would have to restore, by PCI address or under "host"."""
        return {}

    @staticmethod
    def restoring(before: Mapping[str, Any], touched: Mapping[str, list[str]]) -> Declared:
        """The variables that ask for the snapshot back, in place of its declared ones."""
        return {}
