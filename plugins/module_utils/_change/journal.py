"""Keeps the record of a change on the host. It lets a later run, or a later execution, finish what this one cannot."""

from __future__ import annotations

import copy
import time
from typing import Any

from .._health.plan.rdma import gpudirect_of
from .._health.system.rdma import read_rdma
from .._host import store
from .._host.model.host import Host
from .._host.model.plan import Plan, Step
from .._host.model.verb import Verb
from .._host.session import Session
from .._resources.boot.plan.parts import followed, pending_modes, unrecorded, without
from .._resources.boot.resource import Boot
from .._secrets import masked
from .._variables import KEPT_CHANGES, TAGS, Declared
from .plan.history import changes_of, further_back, times_of
from .plan.record import (
    Change,
    began_in,
    bring_up_to_date,
    disturbs,
    has_disturbed,
    is_superseded,
    latest_steps,
    new_change,
    owes_restore,
)
from .request import Request
from .survey import Parts

# For this long after the order to reboot, no other run starts on a host that is still in the old boot.
_GOING_DOWN = 300


class Journal:
    """The caller holds the lock. `change` is empty until one is opened."""

    def __init__(self, session: Session, declared: Declared, run: str) -> None:
        self._session, self._machine, self._declared, self.run = session, session.machine, declared, run
        self.change: Change = store.load(self._machine, store.CHANGE) or {}

    @property
    def is_ours(self) -> bool:
        return self.change.get("run") == self.run

    @property
    def turn(self) -> dict[str, Any]:
        turn: dict[str, Any] = self.change["turn"] if self.is_ours else {}
        return turn

    @property
    def has_rebooted(self) -> bool:
        return self.turn.get("rebooted_from") not in (None, self._machine.boot_id())

    def open(self, host: Host, request: Request, plan: Plan) -> None:
        """Take the host, and write down where it started. A rollback goes on with the change that it undoes."""
        if self.change and is_superseded(self.change, plan) and request.verb is not Verb.ROLLBACK:
            self.close()
            self.change = {}
        found = self.change
        if request.undo:
            self.change = copy.deepcopy(request.undo)
        if request.undo and not found:
            self.change.update(reboots=[], kept_in=None, keep={}, failed=False, sound=True, boot_id=host.boot_id)
        has_waited = found.get("sound") and not (request.verb is Verb.ROLLBACK or request.verb.is_upkeep)
        if has_waited and host.answers and not owes_restore(found, host):
            found["before"] = further_back(self._snapshot(host, request), found)
        if not self.change:
            self.change = new_change(self._snapshot(host, request))
            self.change.update(boot_id=host.boot_id, gpudirect=gpudirect_of(read_rdma(self._machine, host), host))
        change = self.change
        for reboot in change["reboots"] if request["retry_reboot"] else ():
            reboot["keys"] = []
        if change.get("run") not in (None, self.run):
            change["ousted"] = [*change.get("ousted", [])[-9:], change["run"]]
        if change.get("repair") and request.tags and not change["tags"]:
            change["repaired"] = True
        change["tags"] = sorted({*change.get("tags", ()), *request.tags})
        change.setdefault("times", [time.time()])
        change.update(
            boot_id=began_in(change), finished=request.verb is Verb.ROLLBACK and change.get("finished", False)
        )
        change.update(run=self.run, attempt=len(change["steps"]), repair=request.verb is Verb.REPAIR)
        change["undone"] = request.verb is Verb.ROLLBACK and set(request.tags) == set(TAGS)
        change["turn"] = {"rollback": request.verb is Verb.ROLLBACK, "warnings": []}
        if request.undo and not (found and len(times_of(found)) == len(times_of(change))):
            change["turn"]["found"] = found

    def _snapshot(self, host: Host, request: Request) -> dict[str, Any]:
        snapshots = (each.snapshot(self._session, host) for each in request.resources)
        return {key: value for each in snapshots for key, value in each.items()}

    def note(self, host: Host, request: Request, parts: Parts) -> None:
        boot, locked = request.resource(Boot), store.load_clocks(self._machine, host.boot_id)
        touched = (resource.touches(host, plan) for resource, plan in parts.items())
        bring_up_to_date(self.change, host, boot.layout, boot.settings, locked, *touched)
        if request.verb is Verb.REPAIR:  # The fault, or somebody's reset, may have cost a GPU what is on record.
            self.change["keep"] = unrecorded(self.change["keep"], store.load_saved(self._machine))
        self.save()

    def note_reboot(self, host: Host, staged: Plan, verb: Verb) -> None:
        """Before the order. The boot restore must not bring back what the change, or somebody's hand, has replaced."""
        keys = [reboot.key for reboot in staged.reboots]
        reboot = {"boot_id": host.boot_id, "keys": keys, "rollback": self.turn["rollback"]}
        self.change["reboots"].append({**reboot, "upkeep": verb.value if verb.is_upkeep else None})
        self.turn["rebooted_from"] = host.boot_id
        self.save()
        saved = store.load_saved(self._machine)
        current = without(without(followed(saved, self.change["keep"]), self.change["outdated"]), pending_modes(host))
        if current != saved:
            store.save(self._machine, store.STATE, {"gpus": current})

    def is_going_down(self, boot_id: str | None) -> bool:
        last = (self.change.get("reboots") or [{}])[-1]
        recent = self.is_ours or abs(time.time() - last.get("ordered", 0)) < _GOING_DOWN
        return "ordered" in last and last["boot_id"] == boot_id and recent

    def save(self) -> None:
        """Moves the session's steps and warnings into the record."""
        session = self._session
        self.change["steps"] += map(Step.describe, session.steps)
        self.turn["warnings"] = list(dict.fromkeys([*self.turn["warnings"], *session.warnings]))
        if session.shortfalls:
            self.turn["shortfalls"] = [*self.turn.get("shortfalls", ()), *session.shortfalls]
        session.steps, session.warnings, session.shortfalls = [], [], []
        store.save(self._machine, store.CHANGE, masked(self.change, self._declared))

    def abandon_rollback(self) -> None:
        """One that took no step must not leave finished changes open, or several as one."""
        if (found := self.turn.get("found")) is None or disturbs(
            step["resource"] for step in latest_steps(self.change)
        ):
            return
        if found:
            store.save(self._machine, store.CHANGE, found)
        else:
            self._machine.remove(store.CHANGE)

    def close(self) -> None:
        # A run that only refreshed files or ended a repair must not displace the change that a rollback would undo.
        if has_disturbed(self.change) and (self.change["touched"] or not self.change.get("repaired")):
            earlier = changes_of(self.change, store.load(self._machine, store.LAST_CHANGE))[1:KEPT_CHANGES]
            store.save(self._machine, store.LAST_CHANGE, {**masked(self.change, self._declared), "earlier": earlier})
        self._machine.remove(store.CHANGE)
