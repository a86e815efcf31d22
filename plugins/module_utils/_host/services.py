"""Stops services for the length of a change."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from dataclasses import replace

from . import systemd
from .machine import Machine
from .model.consent import DCGM_SERVICE, Consent
from .model.plan import HarmlessStep
from .pins import read_pins
from .session import Session

RESOURCE = "service"


def with_own_services(machine: Machine, consent: Consent) -> Consent:
    """A DCGM that an earlier run has set up may be stopped, whatever this run's tags and variables are."""
    if not (consent.stops_own and "dcgm" in read_pins(machine)):
        return consent
    return replace(consent, stop_services=tuple(dict.fromkeys((*consent.stop_services, DCGM_SERVICE))))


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
