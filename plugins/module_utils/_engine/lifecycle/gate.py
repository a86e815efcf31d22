"""Asks the gate for an act, with what the host shows. `_engine/model/gates.py` has its conditions."""

from __future__ import annotations

import os
from collections.abc import Collection
from dataclasses import dataclass, field, replace

from ..._drain.system.daemons import running_scheduler
from ..._host.machine import Machine
from ..._host.model.errors import Deferred, GpufleetError, Held, Refused
from ..._host.model.plan import Plan
from ..._host.model.verb import Verb
from ..._variables import Declared, value_of
from ..model.claims import Claim, Ruling, explain, kinds_among, rule_on
from ..model.gates import DrainSetting, Obstacle, Situation, obstacle_to_act
from ..model.record import ChangeRecord, RunNotes
from ..records import load_change
from .claims import read_claims, word_of

OTHER_RUN = "Another run is at work on this host, in the operator's tasks or resuming it. Run again once it has ended."
_NOT_APPROVED = "The plan of this host changed while it waited. Make a new plan, and approve that."
_NOT_DRAINED = (
    "The node is in service, or has a job, and this would interrupt its work. Drain it first with the gpu_drain role, "
    "or use a playbook, which drains it."
)


def own_run() -> str | None:
    """The run whose turn this execution is part of, if it comes from the operator's tasks."""
    return os.environ.get("GPUFLEET_RUN") or None


@dataclass(frozen=True)
class Act:
    """By default it is nothing at all, which only the claims and other runs can be in the way of."""

    plan: Plan = field(default_factory=Plan)
    # It interrupts the node's work although no step says so, as the tasks of a maintenance may.
    interrupts: bool = False
    # It wants the node out of service, if a drain method is set.
    wants_drain: bool = False
    is_approved: bool = True


NOTHING = Act()


@dataclass
class Gate:
    """It serves one execution. Before an act, the caller holds the lock."""

    machine: Machine
    verb: Verb
    # It reads gpu_drain_method, gpu_hold and gpu_accept_waive.
    declared: Declared
    # The run that asks, or whose operator's tasks do. Its own claim is not in its way.
    run: str | None = None
    # The scheduler has just shown the node drained, and without a job.
    is_clear: bool = False
    has_controller: bool = True
    # The controllers of other runs that have been looked for, and not found.
    ended: Collection[str] = ()

    def note_slow_work(self) -> None:
        self.is_clear = self.has_controller = False

    def obstacle(self, act: Act = NOTHING) -> Obstacle | None:
        return obstacle_to_act(replace(self._situation(act), has_other_run=self.other_controller() is not None))

    def require_open(self, act: Act = NOTHING) -> None:
        if obstacle := self.obstacle(act):
            raise self.error(obstacle, act)

    def foresee_claims(self) -> Plan:
        """For a plan: the refusal that the host's claims would bring."""
        return self._refusal(Obstacle.REFUSED_BY_CLAIM, self._situation(NOTHING))

    def foresee_drain(self, act: Act) -> Plan:
        """For a plan: the refusal that a scheduler would bring, if there is no way to drain the node."""
        method = value_of(self.declared, "drain_method")
        return self._refusal(Obstacle.NO_DRAIN_METHOD, self._at_scheduler(act, method))

    def other_controller(self) -> str | None:
        change = load_change(self.machine)
        controller = change.controller_at_work if change and change.run != self.run else None
        return None if controller in self.ended else controller

    def error(self, obstacle: Obstacle, act: Act) -> GpufleetError:
        if obstacle is Obstacle.WAITS_FOR_CLAIM:
            return Held(self._explain(Ruling.WAITS))
        if obstacle is Obstacle.REFUSED_BY_CLAIM:
            return Refused(self._explain(Ruling.REFUSED))
        if obstacle is Obstacle.NO_DRAIN_METHOD:
            title, process = running_scheduler(self.machine) or ("A scheduler", "its agent")
            return Refused(
                f"{title} runs on this host ({process}), and the change would interrupt its work. "
                "Set gpu_drain_method, to none if the host is to stay in service."
            )
        return {
            Obstacle.OTHER_RUN: Deferred(OTHER_RUN),
            Obstacle.NOT_APPROVED: Refused(_NOT_APPROVED),
            Obstacle.NOT_SEEN_DRAINED: Refused(_NOT_DRAINED),
            Obstacle.NO_CONTROLLER: Deferred("The controller has not been heard from since the last long step."),
            Obstacle.BUSY: Deferred(" ".join(act.plan.deferrals)),
        }[obstacle]

    def _refusal(self, obstacle: Obstacle, situation: Situation) -> Plan:
        return Plan(refusals=(str(self.error(obstacle, NOTHING)),) if obstacle_to_act(situation) is obstacle else ())

    def _claims(self) -> tuple[Claim, ...]:
        """A change that the asker has begun counts, since the table lets a verb finish its own work."""
        change = load_change(self.machine)
        counts = change and change.is_unfinished and self.verb.changes_hosts
        claims, run_notes = read_claims(self.machine, but_of=None if counts else self.run), self._own_tasks(change)
        return tuple(claim for claim in claims if not (run_notes and claim.since in run_notes.passed))

    def _own_tasks(self, change: ChangeRecord | None) -> RunNotes | None:
        """The turn among whose operator's tasks the asker is. What that turn may do, they may."""
        is_own = change and self.run and change.run == self.run and not self.verb.changes_hosts
        return change.run_notes if change and is_own and change.run_notes.tasks else None

    def _explain(self, ruling: Ruling) -> str:
        claims, word = self._claims(), word_of(self.declared)
        return explain(each for each in claims if rule_on(self.verb, each.kind, kinds_among(claims), word) is ruling)

    def _situation(self, act: Act) -> Situation:
        method, change = value_of(self.declared, "drain_method"), load_change(self.machine)
        if method is None and (run_notes := self._own_tasks(change)) and run_notes.stays_in_service:
            method = "none"
        is_own = change is not None and self.run is not None and change.run == self.run
        return replace(
            self._at_scheduler(act, method),
            claims=kinds_among(self._claims()),
            word=word_of(self.declared),
            has_begun=bool(change and is_own and change.run_notes.kinds is not None and change.is_unfinished),
            is_approved=act.is_approved,
            has_controller=self.has_controller,
            is_busy=bool(act.plan.deferrals),
        )

    def _at_scheduler(self, act: Act, method: str | None) -> Situation:
        """The part of the situation that none of the host's records bears on."""
        interrupts = act.interrupts or act.plan.interrupts
        return Situation(
            self.verb,
            frozenset(),
            interrupts=interrupts,
            wants_drain=act.wants_drain,
            draining={None: DrainSetting.UNSET, "none": DrainSetting.NONE}.get(method, DrainSetting.DECLARED),
            has_scheduler=interrupts and method is None and running_scheduler(self.machine) is not None,
            is_clear=self.is_clear,
        )
