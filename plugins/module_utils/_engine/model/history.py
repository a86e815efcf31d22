"""A host's last changes, and what a rollback of them is to do. Lists of records run from the newest to the oldest."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import cast

from ..._host.model.errors import Refused
from ..._host.model.plan import HarmlessStep, Plan
from ..._host.model.values import moment
from ..._resources.model import State
from ..._resources.workloads.model.containers import TOOLKIT
from ..._saved.parts import union, with_parts_from
from ..._saved.state import SavedMig
from .record import ChangeRecord

_UNKNOWN_TIME = 0


def changes_of(opened: ChangeRecord | None, last: ChangeRecord | None) -> list[ChangeRecord]:
    """`last` holds those before it. One that was undone counts only while it is the latest, for a rerun to find."""
    closed = [replace(each, finished=True, earlier=()) for each in ((last, *last.earlier) if last else ())]
    if not opened:
        return closed
    if opened.times is None and last and (last.before, last.touched) != (opened.before, opened.touched):
        opened = replace(opened, times=[_UNKNOWN_TIME - 1])
    return [opened, *(each for each in closed if not (each.undone or {*times_of(each)} & {*times_of(opened)}))]


def times_of(change: ChangeRecord) -> list[float]:
    return [_UNKNOWN_TIME] if change.times is None else list(change.times)


def to_undo(changes: Sequence[ChangeRecord], count: int) -> ChangeRecord | None:
    """The last `count` changes as one. None if there is none."""
    if not changes:
        return None
    merged = replace(changes[0], before=further_back(changes[0].before, changes[0]), times=times_of(changes[0]))
    for change in changes[1:]:
        if len(times_of(merged)) < count:
            merged = replace(
                merged,
                before=further_back(merged.before, change),
                touched=union(change.touched, merged.touched),
                times=[*times_of(merged), *times_of(change)],
                steps=(*change.steps, *merged.steps),
            )
    if (found := len(times_of(merged))) < count:
        raise Refused(f"gpu_rollback_changes is {count}, and this host has a record of only {found}.")
    return merged


def further_back(snapshot: State, change: ChangeRecord) -> State:
    """Only in what this change touched, since the rest may have been set by hand between two changes."""
    before, older = copy.deepcopy(snapshot), copy.deepcopy(change.before)
    before["boot"] = with_parts_from(before["boot"], older["boot"], change.touched)
    for key, part in ((key, part) for key, parts in change.touched.items() for part in parts):
        if key == "host":
            # The part is a key of the state, which mypy cannot know.
            before.update(cast(State, {part: older.get(part)}))
        elif part == "ecc" and older["ecc"].get(key) is not None:
            before["ecc"][key] = older["ecc"][key]
        elif part == "mig" and key in older["gpus"]:
            before["gpus"].setdefault(key, older["gpus"][key])["mig"] = older["gpus"][key].get(
                "mig", SavedMig(enabled=False)
            )
        elif key in older["gpus"]:
            settings, old = (
                before["gpus"].setdefault(key, older["gpus"][key])["settings"],
                older["gpus"][key]["settings"],
            )
            before["gpus"][key]["settings"] = {
                name: value for name, value in {**settings, part: old.get(part)}.items() if value is not None
            }
    return before


def plan_undoing(changes: Sequence[ChangeRecord], undo: ChangeRecord) -> Plan:
    steps = []
    for change in (each for each in changes if {*times_of(each)} <= {*times_of(undo)}):
        parts = ", ".join(sorted({part for parts in change.touched.values() for part in parts}))
        summary = f"undo the change of {' and '.join(map(_shown, times_of(change)))}" + f" ({parts})" * bool(parts)
        steps.append(HarmlessStep("rollback", "host", summary))
    return Plan(tuple(steps))


def what_stays(undo: ChangeRecord, *, removes_driver: bool) -> tuple[str, ...]:
    stays = dict.fromkeys(_staying(undo, removes_driver))
    return (f"A rollback does not undo these steps. {' '.join(stays)}",) if stays else ()


def _staying(undo: ChangeRecord, removes_driver: bool) -> Iterator[str]:
    driver = undo.before["driver"]
    # A record may lack what the driver had, and the driver may have had no version to tell.
    targets = ["repository", *["pin"] * ("unpinned" not in driver), *["module options"] * ("options" not in driver)]
    targets = ["repository"] if removes_driver else [*targets, *["packages"] * (not driver["version"])]
    for address, parts in undo.touched.items():
        if address not in ("host", *undo.before["gpus"]) and not removes_driver:
            yield f"{address}: {', '.join(parts)}, since the GPU did not answer before the change."
    if any(step.resource == "updates" for step in undo.steps):
        yield "host: the package updates of a maintenance."
    for step in undo.steps:
        resource, target, summary = step.resource, step.target, step.summary
        if (
            (resource == "driver" and (target in targets or (summary == "blacklist it" and not removes_driver)))
            or (resource == "containers" and not (target == TOOLKIT and undo.before.get("toolkit")))
            or (resource in ("environment", "cdi", "slurm") and target == "host")
        ):
            yield f"{target}: {summary}."


def _shown(time: float) -> str:
    return moment(time) if time > 0 else "an unknown time"
