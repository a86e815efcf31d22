"""Keeps the record of a change on the host. It lets a later run, or a later execution, finish what this one cannot."""

from __future__ import annotations

import functools
import time
from dataclasses import replace
from typing import cast

from .._health.rules.rdma import gpudirect_of
from .._health.system.rdma import read_rdma
from .._host import store
from .._host.kernels import next_release, running_release
from .._host.model.host import Host
from .._host.model.plan import Plan
from .._host.model.verb import Verb
from .._host.other_modules import loaded_other_modules
from .._host.session import Session
from .._resources.boot.plan.steps import unsettled_parts
from .._resources.boot.resource import Boot
from .._resources.model import State
from .._saved.parts import followed, pending_modes, unrecorded, without
from .._secrets import masked
from .._variables import REMEMBERED_CHANGES, Declared, is_whole_run
from .change.planning import ResourcePlans, tags_cover
from .model.codec import encode
from .model.history import changes_of, further_back, times_of
from .model.record import ChangeRecord, RunNotes
from .records import load_change, load_last_change
from .request import Request

# For this long after the order to reboot, no other run starts on a host that is still in the old boot.
_GOING_DOWN = 300


class Journal:
    """The caller holds the lock. `change` is blank, and `open_change` None, until one is opened."""

    def __init__(self, session: Session, declared: Declared, run: str) -> None:
        self._session, self._machine, self._declared, self.run = session, session.machine, declared, run
        self.open_change, self._noted_start = load_change(self._machine), False

    @property
    def change(self) -> ChangeRecord:
        return self.open_change or ChangeRecord()

    @change.setter
    def change(self, change: ChangeRecord) -> None:
        self.open_change = change

    @property
    def is_ours(self) -> bool:
        return self.change.run == self.run

    @property
    def run_notes(self) -> RunNotes:
        return self.change.run_notes if self.is_ours else RunNotes()

    @run_notes.setter
    def run_notes(self, run_notes: RunNotes) -> None:
        self.change = self.change.with_run_notes(run_notes)

    @property
    def has_rebooted(self) -> bool:
        return self.run_notes.rebooted_from not in (None, self._machine.boot_id())

    def open(self, host: Host, request: Request, plan: Plan, controller: str | None = None) -> None:
        """Take the host, and write down where it started. A rollback goes on with the change that it undoes."""
        if self.change.is_superseded(plan) and request.verb is not Verb.ROLLBACK:
            self.close()
            self.open_change = None
        found = self.open_change
        if request.undo:
            self.change = request.undo if found else request.undo.reopened(host.boot_id)
            if not found:
                self.change = self.change.with_modules(loaded_other_modules(self._machine))
        else:
            self.note_start(host, request)
        change = self.change.allowing_reboots_again() if request.retries_reboot else self.change
        self._take(change, request.verb, request, is_drained=bool(found) and self._machine.exists(store.DRAIN))
        self.run_notes = replace(self.run_notes, controller=controller)
        if request.undo and not (found and len(times_of(found)) == len(times_of(self.change))):
            self.run_notes = replace(self.run_notes, found=encode(found) if found else {})

    def borrow(self, host: Host, request: Request) -> None:
        """For the gpu_reboot role. An open change stays open, with the claim that it has, for its playbook to prove."""
        found = self.open_change
        self.note_start(host, request)
        change = self.change.allowing_reboots_again() if request.retries_reboot else self.change
        self._take(change, Verb.ALONE, request, is_drained=self._machine.exists(store.DRAIN))
        self.run_notes = replace(self.run_notes, alone=not found or found.run_notes.alone)

    def _take(self, change: ChangeRecord, verb: Verb, request: Request, *, is_drained: bool) -> None:
        is_whole = is_whole_run(request.tags) and tags_cover(request.tags, change)
        self.change = change.taken_by(
            self.run, verb, request.tags, time.time(), is_whole=is_whole, is_drained=is_drained
        )

    def note_start(self, host: Host, request: Request) -> None:
        """Until a change acts, its start is the host as it is now. Somebody may have changed that during a wait."""
        change = self.change
        if request.undo or self._noted_start:
            return
        self._noted_start = True
        if not (change.has_begun or change.failed or change.resetting):
            gpudirect = gpudirect_of(read_rdma(self._machine, host), host)
            self.change = change.starting_anew(self._snapshot(host, request), host.boot_id, gpudirect)
            self.change = self.change.with_modules(loaded_other_modules(self._machine))
        elif not change.is_half_made and request.verb is Verb.SETUP and host.answers and not change.owes_restore(host):
            self.change = change.starting_from(further_back(self._snapshot(host, request), change))

    def _snapshot(self, host: Host, request: Request) -> State:
        state = State()
        for resource in request.resources:
            state.update(resource.snapshot(self._session, host))
        return state

    def note(self, host: Host, request: Request, parts: ResourcePlans) -> None:
        boot, locked = request.resource(Boot), store.load_clocks(self._machine, host.boot_id)
        touched = [resource.touches(host, plan) for resource, plan in parts.items()]
        if not request.undo and (unseen := self.change.unseen_among(touched)):
            now = {part: state for part, state in self._snapshot(host, request).items() if part in unseen}
            self.change = self.change.starting_from(cast(State, {**self.change.before, **now}))
        unsettled = functools.partial(unsettled_parts, host, boot.layout, boot.settings, locked)
        self.change = self.change.observed(host, unsettled, locked, touched)
        if request.verb is Verb.REPAIR:  # The fault, or somebody's reset, may have cost a GPU what is on record.
            self.change = self.change.with_saved_gpus(
                unrecorded(self.change.saved_gpus, store.load_saved(self._machine))
            )
        self.save()

    def note_reboot(self, host: Host, staged: Plan, verb: Verb) -> None:
        """Before the order. The boot restore must not bring back what the change, or somebody's hand, has replaced."""
        self.change = self.change.reboot_coming(host.boot_id, [reboot.key for reboot in staged.reboots], verb)
        if verb is Verb.MAINTAIN and next_release(self._machine) != running_release(self._machine):
            self.change = self.change.with_kernel_changed()
        self.save()
        saved = store.load_saved(self._machine)
        current = without(without(followed(saved, self.change.saved_gpus), self.change.outdated), pending_modes(host))
        if current != saved:
            store.save(self._machine, store.STATE, {"gpus": current})

    def is_going_down(self, boot_id: str | None) -> bool:
        return any(
            last.ordered and last.boot_id == boot_id and (self.is_ours or abs(time.time() - last.ordered) < _GOING_DOWN)
            for last in self.change.reboots[-1:]
        )

    def take_steps(self) -> None:
        """Moves the session's steps into the record."""
        self.change, self._session.steps = self.change.with_steps(self._session.steps), []

    def save(self) -> None:
        """With the session's steps and warnings."""
        session = self._session
        self.take_steps()
        self.change = self.change.with_messages(session.warnings, session.shortfalls)
        session.warnings, session.shortfalls = [], []
        store.save(self._machine, store.CHANGE, masked(encode(self.change), self._declared))

    def abandon_rollback(self) -> None:
        """One that took no step must not leave finished changes open, or several as one."""
        if (found := self.run_notes.found) is None or any(step.disturbs for step in self.change.latest_steps):
            return
        if found:
            store.save(self._machine, store.CHANGE, found)
        else:
            self._machine.remove(store.CHANGE)

    def close(self) -> None:
        change = self.change
        # A run that only refreshed files or ended a repair must not displace the change that a rollback would undo.
        if change.has_disturbed and (change.touched or not change.repaired):
            earlier = changes_of(change, load_last_change(self._machine))[1:REMEMBERED_CHANGES]
            content = {**masked(encode(change), self._declared), "earlier": list(map(encode, earlier))}
            store.save(self._machine, store.LAST_CHANGE, content)
        self._machine.remove(store.CHANGE)
