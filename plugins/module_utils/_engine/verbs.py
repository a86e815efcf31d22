"""Which code plans each verb, and which executes it.

Every import costs every host at every run, so each is imported only once it is chosen.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING

from .._host.model.verb import Verb
from .._host.session import Session
from .._variables import Declared
from .describing import describe_plan
from .protocol import HostPlan, Order

if TYPE_CHECKING:
    from .execution import Execution


def describe(session: Session, declared: Declared, tags: Collection[str], verb: Verb) -> HostPlan:
    if "image_for" in declared and verb in (Verb.SETUP, Verb.AUDIT):
        from .image.build import describe_image

        return describe_image(session, declared, tags)
    if verb is Verb.AUDIT:
        from .audit import audit

        return audit(session, declared, tags)
    if verb is Verb.REPAIR:
        from .repair.planning import describe_repair

        return describe_repair(session, declared)
    return describe_plan(session, declared, tags, verb)[0]


def execution_for(session: Session, declared: Declared, order: Order) -> Execution:
    if "image_for" in declared and order.verb is Verb.SETUP:
        from .image.build import ImageBuild

        return ImageBuild(session, declared, replace(order, verb=Verb.IMAGE))
    if order.verb is Verb.REPAIR:
        from .repair.execution import Repair

        return Repair(session, declared, order)
    from .change.execution import Engine

    return Engine(session, declared, order)
