"""What the explorer knows from what it did and saw. None of it comes from the collection's model or its records.

Where the outside cannot tell whether a claim stands, as after a run was cut off, it is taken not to.
"""

import math
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from support.lifecycle.playbooks import CHANGING

INTERRUPTING = ("reboot", "reset", "set_mig", "destroy_instance", "destroy_compute_instance", "tasks")
# Which part of a GPU each write of the simulator's log changes.
PARTS = {"set_ecc": "ecc", "set_power_limit_mw": "power", "set_persistence": "power", "set_mig": "mig"}
PARTS |= {f"{verb}_{what}instance": "mig" for verb in ("create", "destroy") for what in ("", "compute_")}
# The playbooks that may finish each kind of change.
HEIRS = {"setup": ("setup", "rollback"), "rollback": ("setup", "rollback"), "maintain": ("maintain", "rollback")}


@dataclass
class Undo:
    """The GPUs as they were just before a run's first act, and the parts that it went on to write."""

    run: Any
    settings: dict
    parts: set = field(default_factory=set)


@dataclass
class Trial:
    """A setup with a soak has written these parts, the last of them at that time."""

    run: Any
    parts: set
    time: float

    def is_of(self, run, part):
        wanted = ("ecc_enabled", "mig_layout", "settings")
        return part in self.parts and all(run.variables.get(name) == self.run.variables.get(name) for name in wanted)


@dataclass
class Known:
    """Of one node. A moment is an event's number in the history."""

    settings: dict
    # The holds that certainly stand: by reason, the earliest moment at which each may have been placed.
    holds: dict = field(default_factory=dict)
    may_be_held: bool = False
    # A held node has been out, and no administrator has overruled that since.
    is_kept_out: bool = False
    is_rejected: bool = False
    has_operators_drain: bool = False
    has_their_drain: bool = False
    # The run whose drain or reservation it has, and whether that is for a fault.
    taken_out_by: Any = None
    is_out_sick: bool = False
    # The monitor could not write its files. Until a later check has, only Slurm knows why the node is out.
    is_unrecorded: bool = False
    # A run has acted on it and not ended well, and the run that has certainly failed on it.
    has_open_change: bool = False
    failed_in: Any = None
    # The gpu_reboot role has not seen its reboot through. A setup finishes that as a part of its own change.
    has_open_reboot: bool = False
    undo: Undo | None = None
    # The operator's task files that a change has begun and not got through, and the run that is in one.
    owed_tasks: set = field(default_factory=set)
    in_tasks_of: Any = None
    # Since which moment each check fails, and those of them for which the collection has made a claim.
    faults: dict = field(default_factory=dict)
    found: set = field(default_factory=set)
    monitor_may_ignore: set = field(default_factory=set)
    held_at: int = 0
    tasks_began_at: int = 0
    disturbed_at: int = 0
    # The latest moment at which its disk was full, or one of its files damaged.
    could_not_store_at: float = 0
    changed_by_hand_at: int = 0
    # Since slurmd last started.
    has_devices_by_hand: bool = False
    gpu_job_since: int = 0
    job_since: int = 0
    rebooted_by: Any = None
    # Since which moment Slurm has given it no job, for whatever reason.
    out_since: int | None = None
    trial: Trial | None = None
    # The latest moment at which each run, or None for everybody else, did something to it.
    touched: dict = field(default_factory=lambda: defaultdict(int))


@dataclass
class Visit:
    """Of one run on one node."""

    # Its last look at the scheduler showed the node drained and idle, and nothing that takes time has come since.
    saw_it_clear: bool = False
    planned_at: int = 0
    execution_began_at: int = 0
    engine_began_at: int = 0
    # By the clock.
    engine_time: float = 0
    # When it last asked Slurm for all nodes, during the rollout.
    counted_at: int = 0
    acts: list = field(default_factory=list)
    took_it_out: bool = False
    outcome: dict | None = None
    ended_at: int = 0
    was_down_at_end: bool = False

    @property
    def status(self):
        return self.outcome and self.outcome["status"]


@dataclass
class Course:
    """Of one run."""

    began_at: int
    # The nodes that the collection had out when it began, those that were out for a fault, and those that were held.
    out_before: set
    sick_before: set
    held_before: set
    on_record_before: set
    killed_at: int | None = None
    # What it would be wrong about if it exited with 0.
    untruths: list = field(default_factory=list)
    visits: dict = field(default_factory=lambda: defaultdict(Visit))


class Ghost:
    def __init__(self, world):
        self._world, self._moment = world, 0
        self.known = {node: Known(node.settings) for node in world.nodes.values()}
        self.courses = {}

    def visit(self, run, node):
        return self.courses[run].visits[node]

    def is_alone(self, run, node):
        """Nobody else has done anything to the node since the run began."""
        return all(at < self.courses[run].began_at for who, at in self.known[node].touched.items() if who is not run)

    def rivals(self, run, node):
        """The other runs that have done anything to it since."""
        began_at = self.courses[run].began_at
        return [who for who, at in self.known[node].touched.items() if who not in (run, None) and at > began_at]

    def any(self, name):
        return any(getattr(known, name) for known in self.known.values())

    def now(self):
        self._moment += 1
        return self._moment

    def touch(self, node, run=None):
        """Returns the moment."""
        known = self.known[node]
        known.touched[run] = moment = self.now()
        known.faults = {check: known.faults.get(check, moment) for check in sorted(node.failing_checks)}
        known.found &= set(known.faults)
        at_slurm = self._world.at_slurm(node)
        known.out_since = (known.out_since or moment) if at_slurm and not at_slurm.takes_jobs else None
        is_bad = node.has_full_disk or node.damaged
        known.could_not_store_at = math.inf if is_bad else min(known.could_not_store_at, moment)
        return moment

    # Runs

    def run_began(self, run):
        out = {node for node, known in self.known.items() if known.taken_out_by}
        sick = {node for node in out if self.known[node].is_out_sick}
        held = {node for node in self.known if self.known[node].may_be_held}
        self.courses[run] = Course(self.now(), out, sick, held, out | {node for node in self.known if node.has_record})
        for node, known in self.known.items():
            for other in filter(None, (known.in_tasks_of, *(execution.run for execution in node.executions))):
                self.touch(node, other)

    def run_was_killed(self, run):
        self.courses[run].killed_at = self.now()

    def run_ended(self, run):
        for known in (known for known in self.known.values() if known.in_tasks_of is run):
            known.in_tasks_of = None

    def execution_began(self, run, node, subject, *, is_engine, is_census):
        visit, moment = self.visit(run, subject), self.now()
        visit.execution_began_at, visit.planned_at = moment, visit.planned_at or moment
        visit.engine_began_at = moment if is_engine else visit.engine_began_at
        visit.engine_time = self._world.now if is_engine else visit.engine_time
        visit.counted_at = moment if is_census and run.ledger.has("window") else visit.counted_at
        self.known[node].monitor_may_ignore.update(run.variables.get("health_ignore", ()))

    def waited(self, run, node):
        self.visit(run, node).saw_it_clear = False

    def looked(self, run, node):
        at_slurm = self._world.at_slurm(node)
        self.visit(run, node).saw_it_clear = at_slurm.drain and not (at_slurm.job or at_slurm.reboot)

    def stored(self, run, node, path, *, is_removed):
        """Once a run that may end a claim has written the file that has it, the claim is no longer certain."""
        known, hold = self.known[node], run.variables.get("hold")
        self.touch(node, run)
        if path.endswith("/hold.json"):
            if hold is False:
                planned_at = self.visit(run, node).planned_at
                known.holds = {reason: since for reason, since in known.holds.items() if since > planned_at}
                known.is_kept_out &= bool(known.holds)
            known.is_rejected &= not (run.kind == "accept" or (hold is False and run.variables.get("accept_waive")))
            known.may_be_held = not is_removed and (known.may_be_held or bool(hold))
        if path.endswith("/change.json") and run.kind in HEIRS:
            if known.failed_in and run.kind in HEIRS[known.failed_in.kind]:
                known.failed_in = None
            if run.kind == "rollback":
                known.owed_tasks.clear()
            elif known.undo and known.undo.run is not run:
                known.undo = None
        if path.endswith("/soak.json") and is_removed:
            known.trial = None
        if run.variables.get("drain_state") == "resumed":
            known.has_operators_drain = False

    def acted(self, run, node, action, gpu):
        known, visit = self.known[node], self.visit(run, node)
        before, known.settings, moment = known.settings, node.settings, self.touch(node, run)
        known.disturbed_at = moment if action in INTERRUPTING else known.disturbed_at
        visit.saw_it_clear &= action not in ("reboot", "tasks")
        if run.kind == "setup" and not visit.acts:
            goes_on = known.has_open_change or known.has_open_reboot
            is_certain = not goes_on and known.changed_by_hand_at < visit.engine_began_at
            known.undo = Undo(run, before) if is_certain else None
        if known.undo and known.undo.run is run:
            known.undo.parts |= {(PARTS[action], gpu)} if action in PARTS else set()
        elif run.kind != "rollback":
            known.undo = None
        known.has_open_change |= run.kind in HEIRS
        known.has_open_reboot |= (run.kind, action) == ("gpu_reboot", "reboot")
        is_on_trial = run.kind == "setup" and "soak_seconds" in run.variables
        known.trial = (
            Trial(run, {*map(PARTS.get, [*visit.acts, action])} - {None}, self._world.now) if is_on_trial else None
        )
        visit.acts.append(action)

    def tasks_began(self, run, node, which):
        known = self.known[node]
        known.in_tasks_of, known.tasks_began_at = run, self.now()
        if run.kind != "rollback":
            known.owed_tasks |= {which} | ({"after"} if "tasks_after" in run.variables else set())

    def tasks_ended(self, run, node, which, *, succeeded):
        known = self.known[node]
        known.in_tasks_of, known.disturbed_at = None, self.touch(node, run)
        known.owed_tasks -= {which} if succeeded else set()

    def host_ended(self, run, node, outcome):
        known, visit = self.known[node], self.visit(run, node)
        visit.outcome, visit.ended_at, visit.was_down_at_end = outcome, self.now(), not node.is_up
        if run.kind == "rollback" and visit.engine_began_at:
            known.undo = None
        if run.check or run.is_killed:
            return
        if run.kind in CHANGING and outcome["status"] == "held" and run.variables.get("hold"):
            self._note_hold(run, node)
        if not self.rivals(run, node):
            self._note_claims(run, node, outcome)

    def _note_hold(self, run, node):
        known, course, at_slurm = self.known[node], self.courses[run], self._world.at_slurm(node)
        since = 0 if node in course.held_before else course.began_at
        releases = (each for each in self.rivals(run, node) if each.variables.get("hold") is False)
        if all(self.visit(each, node).planned_at < since for each in releases):
            known.holds.setdefault(run.variables["hold"], since)
            known.is_kept_out = bool(at_slurm and at_slurm.is_out_for_us) or self._is_under_theirs(run, node)
            known.held_at = self.now()

    def _is_under_theirs(self, run, node):
        return self.known[node].has_their_drain and self.is_alone(run, node)

    def _note_claims(self, run, node, outcome):
        known, visit, status = self.known[node], self.visit(run, node), outcome["status"]
        at_slurm, can_record = self._world.at_slurm(node), known.could_not_store_at < self.courses[run].began_at
        if run.kind == "accept" and outcome["msg"].startswith("Not accepted") and known.holds and can_record:
            known.is_rejected = True
        if run.variables.get("drain_state") == "drained" and status in ("ok", "changed"):
            known.has_operators_drain = at_slurm.is_out_for_us
        has_disturbed = {*visit.acts} & {*INTERRUPTING} and not run.variables.get("rollback_on_failure")
        # A host that stopped answering may have finished, unless the run has not been back since it disturbed it.
        is_certain = known.disturbed_at > visit.engine_began_at or (node.answers and not node.has_broken_python)
        if run.kind in ("setup", "maintain") and status == "failed" and has_disturbed and can_record and is_certain:
            known.failed_in = run
        known.has_open_change &= not (run.kind in HEIRS and status == "changed")
        known.has_open_reboot &= not (run.kind in (*HEIRS, "gpu_reboot") and status == "changed")
        known.is_unrecorded &= not (run.kind == "monitor" and status != "unknown" and can_record)
        has_claimed = (run.kind, status) == ("repair", "held") or (run.kind == "monitor" and visit.took_it_out)
        if has_claimed and can_record and not known.may_be_held:
            old = {check for check, since in known.faults.items() if since < self.courses[run].began_at}
            known.found |= old - known.monitor_may_ignore

    # The scheduler and the hosts

    def took_out(self, run, node):
        known = self.known[node]
        known.taken_out_by, self.visit(run, node).took_it_out = run, True
        known.is_unrecorded = run.kind == "monitor"
        known.is_out_sick = run.kind in ("repair", "monitor") and not (known.may_be_held or "hold" in run.variables)

    def follow_slurm(self, node, run=None):
        at_slurm, known = self._world.at_slurm(node), self.known[node]
        self.touch(node, run)
        known.has_their_drain &= at_slurm.drain
        if not at_slurm.is_out_for_us:
            known.taken_out_by, known.is_out_sick = None, False
        if not (at_slurm.drain or at_slurm.is_out_for_us):
            known.is_kept_out = known.has_operators_drain = False

    def went_down(self, node, by):
        known, moment = self.known[node], self.touch(node, by)
        known.rebooted_by, known.disturbed_at = by, moment if by else known.disturbed_at
        known.undo = known.undo if by else None

    def came_up(self, node):
        self.known[node].settings = node.settings
        self.touch(node, self.known[node].rebooted_by)

    def changed_by_hand(self, node):
        known = self.known[node]
        known.has_devices_by_hand = True
        known.settings, known.changed_by_hand_at, known.undo = node.settings, self.touch(node), None
