"""Asks the scheduler for a role or an acceptance, once the host has said that it must. Private to this collection."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict

from ..module_utils._engine.lifecycle.look import LOOKED_AT, NEEDS_LOOK, SchedulerLook
from ._draining import Draining
from ._link import Link, NeedsOtherMachine, Reply


def with_look(link: Link, attempt: Callable[[SchedulerLook | None], Reply], earlier: Reply | None) -> Reply:
    """Attempts it without a look, and again with one if the host asks for that.

    A result with `delegate` is not the last. A task on that machine, or on the host for "", passes on its `draining`
    as `earlier`.
    """
    if not (earlier or (reply := attempt(None)).get(NEEDS_LOOK)):
        return reply
    draining = Draining(**earlier) if earlier else Draining(LOOKED_AT)
    try:
        while draining.stage:
            draining.step(link)
        if link.delegated:
            raise NeedsOtherMachine("")
    except NeedsOtherMachine as machine:
        return {"delegate": str(machine), "draining": asdict(draining)}
    return attempt(SchedulerLook.of(draining.result))


def as_sent(look: SchedulerLook | None) -> Reply | None:
    return asdict(look) if look else None
