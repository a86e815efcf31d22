"""The record of a change to a host. Only its methods change it, and each returns a new one. codec.py stores it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..._host.model.host import Host
from ..._host.model.plan import Plan, Step
from ..._host.model.status import Status
from ..._host.model.verb import Verb
from ..._resources.model import State
from ..._saved.parts import PartNames, parts_of, pending_modes, union, without
from ..._saved.state import LockedClocks, Saved, saved_host
from .claims import Claim, Kind

TASKS = "tasks"
_REMEMBERED_RUNS = 10
_WORK_OF = {Verb.SETUP: Kind.CHANGE, Verb.ROLLBACK: Kind.CHANGE, Verb.MAINTAIN: Kind.MAINTENANCE}


@dataclass(frozen=True)
class StoredPart:
    # What the file had, so that keys which this version does not know are written back.
    as_read: Mapping[str, object] = field(default_factory=dict, compare=False, repr=False)


@dataclass(frozen=True)
class TakenStep(StoredPart):
    resource: str = ""
    target: str = ""
    summary: str = ""
    interrupts: str = "nothing"
    disturbs: bool = True

    @staticmethod
    def of(step: Step) -> TakenStep:
        return TakenStep({}, step.resource, step.target, step.summary, step.interrupts, step.disturbs)

    @property
    def is_staging(self) -> bool:
        """Format 1 does not store that, and its ECC steps are the ones that are."""
        return self.resource == "ecc"

    def describe(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("resource", "target", "summary", "interrupts")}


@dataclass(frozen=True)
class RebootNote(StoredPart):
    # The boot that it ended.
    boot_id: str | None = None
    # What it was for, and has not been seen to do.
    keys: Sequence[str] = ()
    rollback: bool | None = None
    upkeep: str | None = None
    # When the host took the order.
    ordered: float | None = None


@dataclass(frozen=True)
class Ending(StoredPart):
    status: str = ""
    msg: str = ""
    resume: bool = False


@dataclass(frozen=True)
class RunNotes(StoredPart):
    """How far the run that has the host has come, so that it can go on after its connection drops."""

    # None until a run has the host.
    rollback: bool | None = None
    warnings: Sequence[str] = ()
    shortfalls: Sequence[str] = ()
    # The kinds of change that it has begun. None until the rollout has let it.
    kinds: Sequence[str] | None = None
    # The resources that it has applied since it began or rebooted.
    applied: Sequence[str] = ()
    # Names its controller, until the turn is over.
    controller: str | None = None
    # The variable of the operator's task file that is being run.
    tasks: str | None = None
    # For the modules among those tasks: when each claim that the turn had gone past was made, and whether the
    # operator has chosen to leave the node in service.
    passed: Sequence[float | None] = ()
    stays_in_service: bool = False
    rebooted_from: str | None = None
    ending: Ending | None = None
    # The file as a rollback found it, to be put back if that takes no step. It is empty if there was none.
    found: Mapping[str, object] | None = None
    # The gpu_reboot role opened the record, and removes it again.
    alone: bool = False
    # A repair has chosen a remedy, and waits for the jobs. `unmade` are those that it could not make.
    waits: bool = False
    frees_gpus: bool = False
    unmade: Sequence[str] = ()


@dataclass(frozen=True)
class ChangeRecord(StoredPart):
    # A retry keeps the first snapshot, and so does a later run for the parts that were touched.
    before: State = field(default_factory=State)
    # The boot in which it began.
    boot_id: str | None = None
    # When it began or, for a rollback of several changes, when each of them did.
    times: Sequence[float] | None = None
    # The benchmark gate's medians from before it, by workload.
    figures: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    # How the RDMA cards could reach the GPUs' memory before it, if they could.
    gpudirect: str | None = None
    # The modules from outside the kernel's tree that were loaded before it, apart from the driver's.
    modules: Sequence[str] = ()
    # What it is about: under "host" the driver, kernel and toolkit, and by PCI address "ecc", "mig" and settings.
    touched: PartNames = field(default_factory=dict)
    # The parts of the boot record that it has yet to replace.
    outdated: PartNames = field(default_factory=dict)
    # The layout and settings to put back after our reboot or reset, and the boot in which they were seen.
    saved_gpus: Saved = field(default_factory=dict)
    saved_in_boot: str | None = None
    # One run has failed to put `saved_gpus` back, so the next that fails gives up on it.
    has_failed_to_restore: bool = False
    # A reset may have cost the GPUs what is in `saved_gpus`.
    resetting: bool = False
    # All that was done. Those of the latest run start at `attempt`.
    steps: Sequence[TakenStep] = ()
    attempt: int = 0
    # A resource was at work, and its steps are not yet among them.
    acting: bool = False
    reboots: Sequence[RebootNote] = ()
    # The tags of its runs. None: the record is from before there were any.
    tags: Sequence[str] | None = None
    # The run that has the host, and those that it took the host from.
    run: str | None = None
    superseded_runs: Sequence[str] = ()
    run_notes: RunNotes = RunNotes()
    # The kind of claim that it makes, or "" if it makes none. None: the record does not say, and `work` infers it.
    claim: str | None = None
    # It has yet to act, and the node goes on draining for it while no run of its own has the host.
    is_waiting: bool = False
    # The variables whose work has yet to succeed: the operator's task files, and a maintenance's updates.
    owed: Sequence[str] = ()
    # A repair has it. It is `repaired` once another kind of run has taken it over from one that began it.
    repair: bool = False
    repaired: bool = False
    failed: bool = False
    # It was closed, and only a rollback has opened it since.
    finished: bool = False
    # Its latest run was a rollback of all of it.
    undone: bool = False
    # The latest run left the host healthy, and only a reboot or a job is in the way of the rest.
    was_left_healthy: bool = False
    # Only the last finished change has those before it.
    earlier: Sequence[ChangeRecord] = ()

    @property
    def began_in(self) -> str | None:
        return self.boot_id or self.saved_in_boot

    @property
    def latest_steps(self) -> Sequence[TakenStep]:
        return self.steps[self.attempt :]

    @property
    def has_disturbed(self) -> bool:
        return bool(self.reboots) or self.acting or any(step.disturbs for step in self.steps)

    @property
    def has_begun(self) -> bool:
        return self.has_disturbed or any(step.resource == TASKS for step in self.steps)

    @property
    def is_unfinished(self) -> bool:
        return not self.was_left_healthy and (self.failed or self.has_begun)

    @property
    def is_half_made(self) -> bool:
        """It is unfinished, and is a change or a maintenance, not only a repair's notes."""
        return self.is_unfinished and self.work is not None

    @property
    def work(self) -> Kind | None:
        if self.claim is not None:
            return Kind(self.claim) if self.claim else None
        if self.repair:
            return None
        has_updated = any(step.resource == "updates" for step in self.latest_steps)
        has_no_tags = self.tags is not None and not self.tags
        return Kind.MAINTENANCE if has_updated or has_no_tags else Kind.CHANGE

    @property
    def controller_at_work(self) -> str | None:
        """That of a run which may be acting outside the host's lock."""
        ending = self.run_notes.ending
        return self.run_notes.controller if (ending.resume if ending else self.run_notes.tasks) else None

    def claim_on_node(self, *, is_drained: bool) -> Claim | None:
        """Before it has acted, it has one only on a node that it is draining."""
        is_waiting = self.is_waiting or self.run_notes.ending is None
        if not (work := self.work) or not (self.is_unfinished or (is_drained and is_waiting)):
            return None
        state = "has failed" if self.failed else "is unfinished" if self.is_unfinished else "waits for the node's jobs"
        since = max(self.times or (), default=0)
        return Claim(work, f"run {self.run}", f"a {work.value} {state}", since if since > 0 else None)

    @property
    def has_way_back(self) -> bool:
        """It is about the driver, and the one before it worked."""
        before = self.before["driver"]
        return "driver" in self.touched.get("host", ()) and bool(before["version"]) and before.get("worked", True)

    @property
    def has_changed_kernel(self) -> bool:
        """So that a rollback boots the earlier one."""
        return "kernel" in self.touched.get("host", ())

    def unseen_among(self, touched: Iterable[PartNames]) -> set[str]:
        """The parts of the host that it is now to touch, and that the version which began it did not know."""
        return {part for each in touched for part in each.get("host", ())} - {
            *self.before,
            *self.touched.get("host", ()),
        }

    def has_taken_effect(self, host: Host) -> bool:
        """An ECC mode that is only staged has not."""
        at_once = any(step.disturbs and not step.is_staging for step in self.steps)
        return at_once or self.acting or (self.has_disturbed and self.began_in != host.boot_id)

    def owes_restore(self, host: Host) -> bool:
        """Our reboot or reset has wiped what is in `saved_gpus`, and it has not been put back."""
        return self.resetting or any(reboot.boot_id == self.saved_in_boot != host.boot_id for reboot in self.reboots)

    def lacks_layout(self, host: Host) -> bool:
        """A GPU has neither the instances that it had nor those that it is to have."""
        for gpu in (each for each in host.gpus if not each.instances):
            seen = (self.before["gpus"], self.saved_gpus)
            had = any(each.get(gpu.pci_address, {}).get("mig", {}).get("instances") for each in seen)
            owed = self.owes_restore(host) or "mig" in self.outdated.get(gpu.pci_address, ())
            if (had and owed) or (gpu.mig.current and not gpu.mig.pending):
                return True
        return False

    def is_superseded(self, plan: Plan) -> bool:
        """The reboot that it waited for is past, and another change has come. A rollback must not undo both."""
        waiting = any(reboot.staged for reboot in plan.reboots)
        another = any(step.resource in ("driver", "ecc") and step.interrupts == "host" for step in plan.steps)
        return self.was_left_healthy and another and not waiting

    def rebooted_for(self, host: Host) -> set[str]:
        """The keys of what its past reboots were to bring about."""
        return {key for past in self.reboots if past.boot_id != host.boot_id for key in past.keys}

    def has_had_upkeep_reboot(self, boot_id: str | None) -> bool:
        return any(past.upkeep == Verb.MAINTAIN and past.boot_id != boot_id for past in self.reboots)

    def to_restore(self) -> tuple[State, PartNames]:
        """The state before it, and the parts of that which a rollback asks for."""
        if self.finished or not (self.reboots or "driver" in self.touched.get("host", ())):
            return self.before, self.touched
        # What was restored at boot is asked for too: a driver that failed to load has cost the host that as well.
        return self.before, union(self.touched, parts_of(self.before["boot"]))

    def reopened(self, boot_id: str | None) -> ChangeRecord:
        """A finished change, for a rollback to go on with."""
        return replace(
            self, reboots=(), saved_in_boot=None, saved_gpus={}, failed=False, was_left_healthy=True, boot_id=boot_id
        )

    def starting_from(self, before: State) -> ChangeRecord:
        return replace(self, before=before)

    def starting_anew(self, before: State, boot_id: str | None, gpudirect: str | None) -> ChangeRecord:
        """For one that has not begun. What it saw of the host before its wait no longer counts."""
        fresh = replace(self, before=before, boot_id=boot_id, gpudirect=gpudirect)
        return replace(fresh, touched={}, outdated={}, saved_gpus={}, saved_in_boot=None)

    def with_modules(self, modules: Sequence[str]) -> ChangeRecord:
        return replace(self, modules=modules)

    def with_kernel_changed(self) -> ChangeRecord:
        return replace(self, touched=union(self.touched, {"host": ["kernel"]}))

    def taken_by(
        self, run: str, verb: Verb, tags: Collection[str], now: float, *, is_whole: bool, is_drained: bool = False
    ) -> ChangeRecord:
        """`is_whole` says that the run leaves none of it out. The claim that there is stays, until a proof ends it."""
        rolls_back = verb is Verb.ROLLBACK
        claim = self.claim_on_node(is_drained=is_drained) if self.run or self.is_unfinished else None
        work = claim.kind if claim else _WORK_OF.get(verb)
        return replace(
            self,
            run=run,
            superseded_runs=[*self.superseded_runs, self.run][-_REMEMBERED_RUNS:]
            if self.run and self.run != run
            else self.superseded_runs,
            run_notes=RunNotes(rollback=rolls_back),
            attempt=len(self.steps),
            boot_id=self.began_in,
            times=[now] if self.times is None else self.times,
            tags=sorted({*(self.tags or ()), *tags}),
            claim=work.value if work else "",
            is_waiting=bool(claim) and verb not in _WORK_OF and (self.is_waiting or not self.is_unfinished),
            owed=self.owed if self.is_unfinished else (),
            repair=verb is Verb.REPAIR,
            repaired=self.repaired or (self.repair and bool(tags) and not self.tags),
            finished=rolls_back and self.finished,
            undone=rolls_back and is_whole,
        )

    def with_run_notes(self, run_notes: RunNotes) -> ChangeRecord:
        return replace(self, run_notes=run_notes)

    def observed(
        self, host: Host, unsettled: Callable[[], PartNames], locked: LockedClocks, touched: Iterable[PartNames]
    ) -> ChangeRecord:
        """With what the host shows now. A silent or wiped one must not displace what an earlier look saw."""
        seen = self
        if host.answers and not self.owes_restore(host):
            earlier = self.saved_gpus if self.saved_in_boot == host.boot_id else {}
            saved_gpus = without({**earlier, **saved_host(host, locked)}, pending_modes(host))
            seen = replace(self, outdated=unsettled(), saved_gpus=saved_gpus, saved_in_boot=host.boot_id)
        elif not (self.outdated or self.saved_in_boot):
            seen = replace(self, outdated=unsettled())
        return replace(seen, touched=union(seen.touched, seen.outdated, *touched))

    def measured(self, workload: str, figures: Mapping[str, float]) -> ChangeRecord:
        return replace(self, figures={**self.figures, workload: figures})

    def begin_step(self) -> ChangeRecord:
        """Before a resource disturbs the host. A run that is cut off there has left it unfinished."""
        return replace(self, acting=True, was_left_healthy=False)

    def end_step(self, earlier: ChangeRecord, *, disturbed: bool) -> ChangeRecord:
        """`earlier` is the record from before `begin_step`."""
        return replace(self, acting=earlier.acting, was_left_healthy=earlier.was_left_healthy and not disturbed)

    def applied(self, resource: str) -> ChangeRecord:
        return self.with_run_notes(replace(self.run_notes, applied=[*self.run_notes.applied, resource]))

    def owing(self, variables: Iterable[str]) -> ChangeRecord:
        return replace(self, owed=sorted({*self.owed, *variables}))

    def begin_tasks(self, variable: str, claims: Iterable[Claim], *, stays_in_service: bool) -> ChangeRecord:
        passed = [claim.since for claim in claims]
        run_notes = replace(self.run_notes, tasks=variable, passed=passed, stays_in_service=stays_in_service)
        return replace(self, was_left_healthy=False, run_notes=run_notes)

    def end_tasks(self) -> ChangeRecord:
        """They have succeeded."""
        owed = [each for each in self.owed if each != self.run_notes.tasks]
        return replace(self, owed=owed, run_notes=replace(self.run_notes, tasks=None))

    def with_steps(self, steps: Iterable[Step]) -> ChangeRecord:
        return replace(self, steps=(*self.steps, *map(TakenStep.of, steps)))

    def with_messages(self, warnings: Iterable[str], shortfalls: Iterable[str]) -> ChangeRecord:
        distinct = tuple(dict.fromkeys((*self.run_notes.warnings, *warnings)))
        return self.with_run_notes(
            replace(self.run_notes, warnings=distinct, shortfalls=(*self.run_notes.shortfalls, *shortfalls))
        )

    def without_proof(self) -> ChangeRecord:
        """What a run has proved no longer holds."""
        return replace(self, was_left_healthy=False)

    def reboot_coming(self, boot_id: str | None, keys: Sequence[str], verb: Verb) -> ChangeRecord:
        note = RebootNote({}, boot_id, keys, self.run_notes.rollback, verb.value if verb.is_upkeep else None)
        return replace(
            self, reboots=(*self.reboots, note), run_notes=replace(self.run_notes, rebooted_from=boot_id, applied=())
        )

    def reboot_ordered(self, now: float) -> ChangeRecord:
        return replace(self, reboots=(*self.reboots[:-1], replace(self.reboots[-1], ordered=now)))

    def reboot_called_off(self) -> ChangeRecord:
        return replace(self, reboots=self.reboots[:-1], run_notes=replace(self.run_notes, rebooted_from=None))

    def with_proof_of(self, earlier: ChangeRecord) -> ChangeRecord:
        return replace(self, was_left_healthy=earlier.was_left_healthy)

    def allowing_reboots_again(self) -> ChangeRecord:
        return replace(self, reboots=[replace(reboot, keys=()) for reboot in self.reboots])

    def reboots_worked(self, host: Host) -> ChangeRecord:
        """So the change may have a reboot again once it has been undone."""

        def is_past(reboot: RebootNote) -> bool:
            return reboot.rollback == self.run_notes.rollback and reboot.boot_id != host.boot_id

        return replace(self, reboots=[replace(each, keys=()) if is_past(each) else each for each in self.reboots])

    def begin_reset(self) -> ChangeRecord:
        return replace(self, resetting=True)

    def end_reset(self) -> ChangeRecord:
        return replace(self, resetting=False)

    def with_saved_gpus(self, saved_gpus: Saved) -> ChangeRecord:
        return replace(self, saved_gpus=saved_gpus)

    def restored(self) -> ChangeRecord:
        """What was in `saved_gpus` is back, or has been given up."""
        return replace(self, saved_gpus={}, saved_in_boot=None)

    def restore_failed(self) -> ChangeRecord:
        return replace(self, has_failed_to_restore=True)

    def fail(self) -> ChangeRecord:
        return replace(self, failed=True, was_left_healthy=False)

    def interrupted(self) -> ChangeRecord:
        """A job is in the way of the rest, and the host is healthy. That does not undo an earlier failure."""
        return replace(self, was_left_healthy=not self.failed)

    def proved(self) -> ChangeRecord:
        return replace(self, was_left_healthy=True, failed=False, owed=())

    def left_waiting(self) -> ChangeRecord:
        return replace(self, is_waiting=True)

    def repaired_host(self) -> ChangeRecord:
        """A repair proves its own steps, and not a change that had begun before them."""
        return self if self.work and not self.is_waiting else self.proved()

    def left_by_repair(self) -> ChangeRecord:
        return replace(self.repaired_host(), repair=False)

    def ended(self, status: Status, why: str, *, resume: bool) -> ChangeRecord:
        return self.with_run_notes(replace(self.run_notes, ending=Ending({}, status.value, why, resume)))

    def left_by_controller(self) -> ChangeRecord:
        return self.with_run_notes(replace(self.run_notes, controller=None))
