"""What a host's variables say of the fleet's limits. Pure."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any, cast

from ...module_utils._engine.model.claims import WORK
from ...module_utils._engine.protocol import HostPlan, Limits
from ...module_utils._host.model.errors import Refused
from ...module_utils._host.model.values import moment
from ...module_utils._host.model.verb import Verb
from ...module_utils._variables import Declared, value_of

# Under these, a run must know which nodes their scheduler has out.
_COUNTING = ("max_unavailable", "domain_batch_size", "soak_seconds")


def limits_in(declared: Declared, began: float) -> HostPlan:
    """What a plan gains, in a run that began then. A host that is lost or refused still has its rack."""
    found: dict[str, Any] = {}
    for name in declared.keys() & Limits.__annotations__.keys():
        with contextlib.suppress(Refused):  # The host's plan refuses it.
            if value := value_of(declared, name):
                found[name] = value.in_run_from(began) if name == "deadline" else value
    return {"limits": cast("Limits", found)} if found else {}


def counts_nodes(plans: Iterable[HostPlan]) -> bool:
    return any(name in plan.get("limits", ()) for plan in plans for name in _COUNTING)


def is_late(plan: HostPlan, now: float) -> bool:
    return now >= plan.get("limits", {}).get("deadline", float("inf"))


def is_left_waiting(plan: HostPlan) -> bool:
    """An earlier run has drained it and changed nothing. A sick host stays out whatever the time."""
    is_claimed = any(claim["kind"] in WORK for claim in plan.get("claims", ()))
    return is_claimed and plan["rollout"] != "first" and plan.get("verb") != Verb.REPAIR


def too_late(deadline: float) -> str:
    return f"gpu_deadline passed at {moment(deadline)}, before this host could begin."
