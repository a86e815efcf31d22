"""What the planners of per-GPU resources have in common."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from .advice import mend_driver
from .errors import Deferred, Refused
from .gpu import Gpu, each_of
from .host import Host
from .plan import Plan, combined

T = TypeVar("T")


def plan_each(host: Host, targets: Iterable[tuple[Gpu, T]], planner: Callable[[Gpu, T], Plan]) -> Plan:
    """Plan GPU by GPU. A planner raises Refused with a text that follows the GPU's name, and equal texts are joined."""
    plans = []
    refused: dict[str, list[Gpu]] = defaultdict(list)
    for gpu, wanted in targets:
        try:
            if gpu.error and gpu.set_aside:
                raise Refused(f"cannot be changed: {gpu.set_aside}. Leave it out of the selection.")
            if gpu.error and host.answers:
                raise Refused(f"does not answer: {gpu.error}. Repair it, or leave it out of the selection.")
            plans.append(planner(gpu, wanted))
        except Refused as error:
            refused[f"{f'({gpu.name}) ' if gpu.name else ''}{error}"].append(gpu)
    refusals = tuple(
        f"{each_of([gpu.label for gpu in gpus], starts_sentence=True)} {text}" for text, gpus in refused.items()
    )
    plan = combined(plans) + Plan(refusals=refusals)
    return plan if host.answers or not plan.steps else replace(plan, provisional=True)


def require_driver(host: Host) -> None:
    if host.working_gpus and not host.answers:
        ending = Deferred if host.driver.is_starting else Refused
        raise ending(f"The GPUs cannot be changed: {host.driver.error}. {mend_driver(host)}")
