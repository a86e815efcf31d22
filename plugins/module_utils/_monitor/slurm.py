"""Keeps a node out of Slurm's service while it is sick or held. It drains first, and then records what it can."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from .._drain.model.node import HOLD_PREFIX, REASON, Notes
from .._drain.model.slurm import SELF_CHECK, Shown
from .._drain.model.wanted import WantedDrain, parse_drain
from .._drain.system.record import DrainRecord, load_record, remove_record, save_record
from .._drain.system.slurm import Slurm
from .._engine.lifecycle.claims import read_claims
from .._engine.lifecycle.hold_file import load_holds, save_holds
from .._engine.model.claims import Kind, Kinds, kinds_among
from .._engine.model.hold import Hold, Holds
from .._engine.model.sickness import hold_for
from .._host import systemd
from .._host.machine import Machine
from .._host.model.errors import GpufleetError
from .._resources.monitor.install import set_room_aside
from .budget import within_budget
from .check import Look
from .metrics import OVER_BUDGET
from .model import Decision, decide
from .stored import Stored


def follow_health(stored: Stored, seen: Look, settings: Mapping[str, Any], deadline: float) -> str:
    """Returns a sentence on what it did, if anything. The caller holds the lock."""
    check = _Check(stored, seen, settings, deadline)
    _note_budget(stored.machine, is_over=False)
    try:
        return check.follow()
    except GpufleetError:
        if seen.failed or check.holds:
            raise
        return ""  # The host is healthy and free, whatever is the matter with Slurm.
    finally:
        if not seen.failed:
            set_room_aside(stored.machine)


class _Check:
    def __init__(self, stored: Stored, seen: Look, settings: Mapping[str, Any], deadline: float) -> None:
        self._stored, self._seen, self._settings, self._deadline = stored, seen, settings, deadline
        self.holds, self._record = stored.read(load_holds, Holds()), stored.read(load_record, None)
        wanted: WantedDrain = cast("WantedDrain", parse_drain({**settings["drain"], "method": "slurm"}))
        record = self._record
        self._slurm = Slurm(wanted, recorded=record is not None, notes=Notes.of(record.notes if record else {}))

    def follow(self) -> str:
        node, seen = self._find(), self._seen
        holds = self._with_unrecorded_sickness(node)
        decision = decide(
            self._claims(holds),
            is_fit=not seen.failed,
            is_drained=node.is_drained,
            has_record=self._record is not None,
            is_booting=bool(seen.failed) and _is_booting(self._stored.machine),
        )
        holds = holds.only(decision.claims)
        if Kind.SICKNESS in decision.claims and not holds.sickness:
            holds = holds.adding(hold_for(seen.host, seen.failed, time.time()))
        if decision.keeps_out:
            return self._keep_out(node, holds, decision)
        if holds == self.holds:
            # An administrator has ended a drain that there was no room to record.
            if "RESERVED" in node.states and not (node.is_drained or self._record or self._stored.problems):
                self._slurm.tidy(node.name)
            return decision.excuse
        self._slurm.tidy(node.name)
        self._store(holds)
        if self._record and not decision.claims:
            self._stored.write(remove_record)
        return "The node is healthy and was resumed by hand, so its hold has ended."

    def _keep_out(self, node: Shown, holds: Holds, decision: Decision) -> str:
        slurm, name = self._slurm, node.name
        label = holds.label if holds else REASON
        is_only_sick = bool(holds) and holds == holds.only({Kind.SICKNESS})
        slurm.notes = slurm.notes_for(name, is_hold=bool(holds))

        def take_out() -> None:
            if objection := slurm.objection():
                raise GpufleetError(f"Cannot drain the host: {objection}")
            slurm.drain(name, label + SELF_CHECK * is_only_sick)

        if decision.needs_budget and "DOWN" not in node.states:
            if why := within_budget(slurm, name, self._settings.get("batch_size"), self._deadline, take_out):
                _note_budget(self._stored.machine, is_over=True)
                return f"The node stays in service, since {why}."
        elif not slurm.is_ours(node):
            take_out()
        elif holds and not decision.excuse:
            slurm.relabel(name, label)
        self._store(holds)
        self._store_record(name)
        if not self._find().is_drained:
            raise GpufleetError(f"Cannot drain {name}. The request succeeded, but Slurm still has it in service.")
        said = f"The node is drained. {holds}" if holds else decision.excuse
        return " ".join((said, *slurm.secure(name)))

    def _find(self) -> Shown:
        own = os.uname().nodename
        known = (self._record and self._record.node) or self._slurm.wanted.node or os.environ.get("SLURMD_NODENAME")
        names = [known] if known else list(dict.fromkeys((own, own.partition(".")[0])))
        for name in names:
            if node := self._slurm.show(name):
                return node
        raise GpufleetError(f"Slurm has no node called {' or '.join(names)}. Set gpu_drain_node.")

    def _claims(self, holds: Holds) -> Kinds:
        of_holds = tuple(hold.claim for hold in holds)
        return kinds_among(self._stored.read(lambda machine: read_claims(machine, holds=holds), of_holds))

    def _with_unrecorded_sickness(self, node: Shown) -> Holds:
        """An earlier check has drained the node, and could leave word of that only in Slurm."""
        # A drain for Slurm's own reboot keeps a reason that is left over from one of ours.
        ours = None if node.slurms_acts else node.our_reason
        if self._record or self.holds.sickness or not (ours and ours.is_self_check):
            return self.holds
        if self._seen.failed:
            return self.holds.adding(hold_for(self._seen.host, self._seen.failed, time.time()))
        return self.holds.adding(Hold(ours.label.removeprefix(HOLD_PREFIX), "health", time.time()))

    def _store(self, holds: Holds) -> None:
        self._stored.write(lambda machine: save_holds(machine, holds) if load_holds(machine) != holds else None)

    def _store_record(self, name: str) -> None:
        def save(machine: Machine) -> None:
            found = load_record(machine)
            record = replace(found or DrainRecord("slurm", name, mig_devices=None), notes=self._slurm.notes.stored())
            if record != found:
                save_record(machine, record)

        self._stored.write(save)


def _note_budget(machine: Machine, *, is_over: bool) -> None:
    """For the timer's check, which writes the metrics."""
    with contextlib.suppress(GpufleetError):
        if is_over:
            machine.write(OVER_BUDGET, "")
        else:
            machine.remove(OVER_BUDGET)


def _is_booting(machine: Machine) -> bool:
    """slurmd checks as it starts, which can be before the driver and the fabric are up."""
    return systemd.is_booting(machine) and machine.has_just_booted()
