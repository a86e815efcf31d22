"""Stops services for the length of a change."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator

from . import systemd
from .model.plan import HarmlessStep
from .session import Session

RESOURCE = "service"


@contextlib.contextmanager
def stopped(session: Session, names: Iterable[str]) -> Iterator[list[str]]:
    """Stop those that are active, by their own rules, and start them again whatever happens. Yields their names."""
    active = [name for name in dict.fromkeys(names) if systemd.is_active(session.machine, name)]
    with contextlib.ExitStack() as restarts:
        for name in active:
            restarts.callback(systemd.control, session.machine, "start", name)
            session.steps.append(HarmlessStep(RESOURCE, name, "stop the service, and start it again"))
            systemd.control(session.machine, "stop", name)
        yield active
