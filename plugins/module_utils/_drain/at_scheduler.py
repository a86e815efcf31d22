"""The stages of a drain that talk to the scheduler, on the host or on a delegate."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from .._host.machine import wait_for
from .._host.model.errors import Deferred, GpufleetError, Refused
from .._host.session import Session
from . import devices
from .model.node import HOLD_PREFIX, REASON, Node, Notes, Work
from .model.slurm import SLURMS_ACTS
from .model.wanted import NODE_NAME, WantedDrain
from .progress import POLL_SECONDS, DrainProgress
from .system.command import Command
from .system.kubernetes import Kubernetes
from .system.scheduler import Scheduler
from .system.slurm import Slurm

_LOOK_SECONDS = 5
_MOST_NAMED = 5


class _DrainEnded(Exception):
    """Nobody has overruled us: the drain was never ours, or Slurm ended it with a reboot or a power-down of its own."""


class Conversation:
    def __init__(self, session: Session, wanted: WantedDrain, progress: DrainProgress, busy_timeout: int) -> None:
        if not progress.names or not all(map(NODE_NAME.fullmatch, progress.names)):
            raise Refused("progress names no node. Pass on what the stage before returned.")
        self._session = session
        self._progress = progress
        self._busy_timeout = busy_timeout
        self._scheduler = scheduler_for(wanted, progress.recorded, Notes.of(progress.notes))

    @property
    def _name(self) -> str:
        return self._progress.names[0]

    def inspect(self) -> None:
        progress, busy_timeout = self._progress, self._busy_timeout
        try:
            node = self._find()
            # Without the right to list jobs, the wait would run to its limit.
            progress.jobs = list(self._scheduler.work(node.name).jobs)
            if objection := self._scheduler.objection():
                raise Refused(objection)
        except GpufleetError as error:
            raise Refused(f"Cannot drain the host: {error}") from error
        progress.names, progress.node, progress.was_theirs = [node.name], node.name, node.drained_by == "others"
        if progress.is_operators and node.drained_by is None and not self._scheduler.is_reserved(node.name):
            progress.recorded = False  # The operator has ended that drain by hand, so this is a new one.
        devices.note_sharing(self._scheduler, node.name, progress)
        progress.deadline = time.time() + busy_timeout
        progress.polls = math.ceil(busy_timeout / POLL_SECONDS) + 1
        if self._can_only_lean_on(node):
            self._go_on_to_wait(node)
        else:
            progress.next = "record" if self._take_notes(node) or not progress.recorded else "drain"

    def drain(self) -> None:
        progress, node = self._progress, self._find()
        if self._can_only_lean_on(node):
            self._go_on_to_wait(node)
        elif self._session.check_mode and node.drained_by != "us":
            progress.add_step(f"drain {node.name}")
        elif self._session.check_mode:
            self._go_on_to_wait(node)
        elif node.drained_by != "us" and self._take_notes(node):
            progress.next = "record"  # Somebody has drained or resumed it since it was inspected.
        elif node.drained_by != "us":
            self._take_out(node)
        else:
            if progress.hold and self._scheduler.relabel(node.name, progress.hold):
                progress.add_step(f"give the drain of {node.name} the hold's reason")
            self._go_on_to_wait(node)

    def wait(self) -> None:
        """Nothing is evicted while a job runs, since it may depend on those pods, and the host may yet be deferred."""
        progress = self._progress
        progress.deadline = progress.deadline or time.time() + devices.patience_for_agent(self._busy_timeout)

        def jobs() -> Sequence[str]:
            work = self._work()
            progress.evicting = list(work.evictable)
            return work.jobs

        if not self._poll(jobs):
            return
        if progress.evicting:
            progress.next = "evict"
        else:
            self._free_gpus()

    def evict(self) -> None:
        scheduler, progress = self._scheduler, self._progress
        if not isinstance(scheduler, Kubernetes):
            raise Refused("Only Kubernetes has pods to evict.")
        staying = set(progress.evicting)

        def pods() -> Sequence[str]:
            work = self._work()
            if work.jobs:
                return work.jobs
            objections = {pod: scheduler.evict(pod) for pod in work.evictable}
            staying.intersection_update(pod for pod, objection in objections.items() if objection)
            return [f"pod {pod} ({objections.get(pod) or 'terminating'})" for pod in self._work().evictable]

        try:
            if self._poll(pods):
                self._free_gpus()
        finally:
            for pod in sorted(set(progress.evicting) - staying):
                progress.add_step(f"evict pod {pod}")

    def confirm(self) -> None:
        """One look, just before an act that interrupts. It writes nothing, and waits for nothing."""
        progress = self._progress
        progress.is_clear, progress.waiting_for = False, []
        before = self._find()
        work = self._scheduler.work(before.name)
        # Asked on both sides, since a node that was in service at either moment may have taken a job.
        node = self._find() if before.drained_by else before
        progress.names, progress.node, progress.drained_by = [node.name], node.name, node.drained_by
        progress.jobs = [*work.jobs, *(f"pod {pod}" for pod in work.evictable)]
        progress.is_clear = node.drained_by is not None and not progress.jobs

    def heard(self) -> None:
        """For a node that stays out. It fails unless the scheduler has heard from the node in this boot."""
        progress, node = self._progress, self._find()
        progress.node, progress.drained_by = node.name, node.drained_by
        progress.waiting_for = []
        if not (
            self._session.check_mode or devices.await_heard(self._scheduler, node.name, progress, self._busy_timeout)
        ):
            progress.next = "heard"

    def resume(self) -> None:
        progress, scheduler = self._progress, self._scheduler
        node = scheduler.node(self._name)
        if node is None:
            raise GpufleetError(f"Cannot resume {self._name}: {scheduler.title} has no such node.")
        progress.drained_by, progress.waiting_for, was_ours = node.drained_by, [], node.drained_by == "us"
        if self._session.check_mode:
            node = Node(node.name, None) if was_ours else node
        elif self._may_have_new_hold(node):
            progress.ended_hold, progress.next = node.label, "recall"
            return
        elif self._may_return(node):
            node = self._end_drain(node) if was_ours else node
            scheduler.tidy(node.name)
        else:
            progress.next = "resume"
            return
        progress.drained_by = node.drained_by
        progress.next = "forget"
        if not was_ours:
            progress.add_step(f"forget the drain of {node.name}, which is no longer ours")
        elif progress.drained_by:
            progress.add_step(f"end our drain of {node.name}, and leave somebody else's")
        else:
            progress.add_step(f"resume {node.name}")
        if progress.drained_by:
            progress.msg = _theirs(node)
            self._session.warnings.append(progress.msg)

    def _take_notes(self, node: Node) -> bool:
        """Says whether the host's record lacks anything."""
        progress, before = self._progress, self._progress.notes
        notes = self._scheduler.notes_for(node.name, is_hold=bool(progress.hold))
        saw_others = Notes.of(before).saw_other_devices or devices.has_seen_change(self._scheduler, node.name, progress)
        progress.notes = replace(notes, saw_other_devices=saw_others).stored()
        return progress.notes != before

    def _can_only_lean_on(self, node: Node) -> bool:
        if node.drained_by != "others" or self._scheduler.can_stack:
            return False
        self._session.warnings.append(
            f"{_theirs(node)} The drain commands cannot add a drain of ours to that one, so the node takes jobs again "
            "if its owner ends it."
        )
        return True

    def _take_out(self, before: Node) -> None:
        progress, scheduler = self._progress, self._scheduler
        problem = f"The request succeeded, but {scheduler.title} still has it in service."
        try:
            scheduler.drain(before.name, progress.hold or REASON)
        except GpufleetError as error:
            problem = str(error)
        node = self._find()
        if node.drained_by == "us":
            progress.add_step(f"drain {node.name}" + ", on top of somebody else's drain" * bool(before.drained_by))
        elif node == before:
            # A record left behind could later pass an administrator's drain off as ours.
            progress.refusal, progress.next = f"Cannot drain {node.name}. {problem}", "forget"
            return
        elif node.drained_by is None:
            progress.next = "drain"  # The drain that ours was to cover has just been ended, and ours with it.
            return
        else:
            self._session.warnings.append(
                f"The drain of {node.name} does not show as ours, so it will not be resumed. Either somebody else "
                "drained it just now, or gpu_drain_owner_pattern does not match."
            )
        self._go_on_to_wait(node)

    def _may_have_new_hold(self, node: Node) -> bool:
        """Away from the host's lock, a hold may have come since its claims were read. The host is then asked again."""
        is_unchecked = node.label.startswith(HOLD_PREFIX) and node.label != self._progress.ended_hold
        return is_unchecked and not self._scheduler.wanted.has_hosts_lock

    def _may_return(self, node: Node) -> bool:
        """The scheduler's half of the gate for the return. A dead agent fails the host, whoever keeps the node out."""
        asked = self._scheduler, node.name, self._progress
        if not devices.await_heard(*asked, self._busy_timeout):
            return False
        devices.restart_agents(*asked)
        return node.drained_by != "us" or devices.await_same_view(*asked, self._busy_timeout)

    def _end_drain(self, node: Node) -> Node:
        scheduler = self._scheduler
        scheduler.resume(node.name, devices.patience_for_agent(self._busy_timeout))
        if scheduler.can_stack:
            scheduler.recorded = False  # What lay under our drain may be Slurm's own, and is not to be taken for ours.
        after = self._find()
        if after.drained_by == "us":
            raise GpufleetError(f"{node.name} was resumed, but {scheduler.title} still has it drained.")
        return after

    def _free_gpus(self) -> None:
        # Without a record no resume follows, and the agents would stay away.
        if self._progress.recorded:
            devices.stop_agents(self._scheduler, self._name, self._progress)

    def _find(self) -> Node:
        for name in self._progress.names:
            if node := self._scheduler.node(name):
                return node
        names = " or ".join(self._progress.names)
        raise GpufleetError(f"{self._scheduler.title} has no node called {names}. Set gpu_drain_node.")

    def _go_on_to_wait(self, node: Node) -> None:
        if node.drained_by == "us" and not self._session.check_mode:
            self._session.warnings += self._scheduler.secure(node.name)
        self._progress.drained_by = node.drained_by
        self._progress.msg = _theirs(node) if node.drained_by == "others" else f"{node.name} is drained."
        self._progress.next = None if self._session.check_mode or self._progress.hold else "wait"

    def _work(self) -> Work:
        progress, work = self._progress, self._scheduler.work(self._name)
        # Asked second, since an empty node means nothing if it can take a job again.
        if self._find().drained_by is not None:
            return work
        was_leaned_on = progress.drained_by == "others" and not progress.recorded
        progress.drained_by = None
        if was_leaned_on or SLURMS_ACTS.intersection(progress.waiting_for or progress.jobs):
            raise _DrainEnded
        raise Deferred(f"Somebody put {self._name} back in service while its jobs were waited for.")

    def _poll(self, remaining: Callable[[], Sequence[str]]) -> bool:
        """Whether nothing remains. Past the deadline, anything that does defers the host."""
        progress = self._progress

        def nothing_remains() -> bool:
            try:
                progress.waiting_for = list(remaining())
            except Deferred:
                raise
            except GpufleetError as error:
                # A scheduler may restart during a long wait. Until it answers, the node counts as busy.
                progress.waiting_for = [f"an answer ({error})"]
            return not progress.waiting_for

        seconds = min(POLL_SECONDS, progress.deadline - time.time())
        try:
            if wait_for(nothing_remains, seconds, interval=min(_LOOK_SECONDS, seconds)):
                return True
        except _DrainEnded:
            progress.jobs, progress.waiting_for, progress.next = [], [], "drain" if progress.recorded else "record"
            return False
        if time.time() < progress.deadline:
            return False
        named, more = progress.waiting_for[:_MOST_NAMED], len(progress.waiting_for) - _MOST_NAMED
        raise Deferred(
            f"{self._name} is still waiting for {', '.join(named)}{f' and {more} more' if more > 0 else ''}. "
            "Run again later, or raise gpu_busy_timeout."
        )


def scheduler_for(wanted: WantedDrain, recorded: bool, notes: Notes) -> Scheduler:
    if wanted.commands:
        return Command(wanted, wanted.commands, recorded=recorded, notes=notes)
    return (Slurm if wanted.method == "slurm" else Kubernetes)(wanted, recorded=recorded, notes=notes)


def _theirs(node: Node) -> str:
    return f"Somebody else has drained {node.name}{f' ({node.reason})' if node.reason else ''}, so it stays drained."
