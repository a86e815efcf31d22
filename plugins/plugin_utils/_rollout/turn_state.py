"""How far a host's turn has come on the controller. It is kept in the ledger between tasks."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Union, get_args

from ...module_utils._engine.protocol import HostPlan, Next, Order, Round, Timeline, TurnReply, decode_next, encode_next
from ...module_utils._host.model.status import Status
from ...module_utils._host.model.verb import Verb
from .._draining import Draining
from .window import Verdict


class Leave(Exception):
    """Ansible is to go on with this result, and then with the turn."""


@dataclass(frozen=True)
class Start:
    """Wait for a place in the window."""


@dataclass(frozen=True)
class KeepOut:
    """Give the scheduler a hold, and then the host."""

    label: str


@dataclass(frozen=True)
class Stop:
    """Tell the engine what only the controller has seen."""

    status: Status
    why: str


@dataclass(frozen=True)
class Finish:
    """Tell the engine that the scheduler is through."""


@dataclass(frozen=True)
class Soaking:
    """Watch the canary at its work."""


Stage = Union[Next, Start, KeepOut, Stop, Finish, Soaking]


@dataclass
class SoakState:
    verb: Verb
    kinds: list[str]
    # An earlier run has left it.
    is_owed: bool
    stage: str | None = "first_census"
    ends_at: float = 0
    # Why the node was out of service at the start, or was found so at the end.
    out: str = ""
    taken_out: str = ""
    has_passed: bool = False
    # How the hosts end that waited for it, if it has neither passed nor failed.
    bars: Verdict | None = None


@dataclass
class TurnState:
    order: Order
    kinds: list[str]
    next: Stage | None = Start()
    # The latest of each key that the engine has returned.
    seen: TurnReply = field(default_factory=TurnReply)
    draining: Draining | None = None
    # The drain that has ended, for later looks at the node.
    drained: Draining | None = None
    stepped_back: bool = False
    waiting_since: float | None = None
    warnings: list[str] = field(default_factory=list)
    # How long to wait for a turn before looking for lost hosts. It doubles, since each look nests an include.
    seconds_between_looks: float = 10
    # What was seen when the change failed, once its rollback has begun.
    failure: TurnReply | None = None
    # The canaries that the host has a note of.
    noted: list[str] = field(default_factory=list)
    soak: SoakState | None = None
    # Somebody else's drain keeps the node out, whatever this turn does.
    has_others_drain: bool = False
    timeline: Timeline = field(default_factory=Timeline)


def first_state(plan: HostPlan, run: str, controller: str, round_: Round | None) -> TurnState:
    approved = plan["steps"] if plan.get("approved") else None
    order = Order(run, plan["tags"], Verb(plan["verb"]), first=True, approved=approved, controller=controller)
    seen_holds = [claim["since"] for claim in plan.get("claims", ())]
    order = replace(order, seen_holds=seen_holds, found_out=plan.get("turn", {}).get("out", False))
    if round_:
        order = replace(order, round={"began": round_["began"], "hosts": round_["hosts"], "asked": plan["asked"]})
    timeline: Timeline = {"was_out": True} if order.found_out else {}
    return TurnState(order, plan.get("turn", {}).get("kinds", []), timeline=timeline)


def stored_state(state: TurnState) -> dict[str, Any]:
    return {**asdict(state), "next": state.next and encode_next(state.next)}


def load_state(stored: Mapping[str, Any]) -> TurnState:
    return replace(
        TurnState(**stored),
        order=Order(**stored["order"]),
        next=decode_next(stored["next"], get_args(Stage)),
        draining=stored["draining"] and Draining(**stored["draining"]),
        drained=stored["drained"] and Draining(**stored["drained"]),
        soak=stored["soak"] and SoakState(**stored["soak"]),
    )
