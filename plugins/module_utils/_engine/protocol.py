"""What the controller and a host say to each other. All of it travels as JSON, and is kept in the ledger as such."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn, TypedDict, TypeVar, Union

from .._host.model.status import Status
from .._host.model.verb import Verb

T = TypeVar("T")
# As `Step.describe` and `Finding.describe` give them.
ShownStep = dict[str, str]
ShownFinding = dict[str, str]
# Data that the protocol only carries, from where it is made to the report.
Carried = Mapping[str, object]


class ShownClaim(TypedDict):
    kind: str
    owner: str
    reason: str
    since: float | None


class Service(TypedDict):
    """Whether a node takes jobs, by its scheduler's word where that was asked, and otherwise by its claims."""

    # None: no scheduler is declared, or it was not asked about a host that has no claim.
    takes_jobs: bool | None
    # Who has it out: a claim's owner, the scheduler's word for somebody else, or "".
    out_by: str
    reason: str
    since: float | None


class Timeline(TypedDict, total=False):
    """The moments of a turn, by the controller's clock. Each that did not come about is absent."""

    # It began to wait for its place.
    queued: float
    # It took no new job from here, and its jobs were waited for.
    draining: float
    # It did no work from here. A change that interrupts nothing has no such moment.
    out: float
    # It was in service again. A host that stays out has no such moment.
    back: float
    # It worked as a canary from here, until `ended`.
    soaking: float
    ended: float
    # It was out of service before its turn, which then cost no capacity.
    was_out: bool


class Limits(TypedDict, total=False):
    """What a host's variables say of the fleet's limits. Each that is unset is absent."""

    max_unavailable: str
    failure_domain: str
    domain_batch_size: str
    canary: bool
    soak_seconds: int
    # In seconds since the epoch.
    deadline: float


class Soak(TypedDict):
    """A change that the host has made as a canary, and that must last in service before others make it."""

    kinds: list[str]
    # The summaries of its steps, which tell it from another change of those kinds.
    steps: list[str]
    # When the soak began, and in which boot. None: it has yet to begin, or to begin anew.
    since: float | None
    boot_id: str | None
    passed: bool


class SoakReply(TypedDict):
    """One look at a canary that soaks."""

    seconds: float
    # Why it has failed, and the label under which its scheduler is then to keep it out.
    problem: str
    hold: str | None
    findings: list[ShownFinding]
    claims: list[ShownClaim]
    sick: bool


class InEffect(TypedDict):
    """The values that steer a turn, defaults included."""

    allow_reboot: bool
    allow_reload: bool
    batch_size: str
    busy_timeout: int
    platform: str
    reboot_timeout: int
    rollback_on_failure: bool


class Round(TypedDict, total=False):
    """What tells one maintenance from another."""

    asked: str
    began: float
    hosts: list[str]


class Halt(TypedDict):
    """The canaries that a host waited for, and the steps that it waited to take."""

    hosts: list[str]
    steps: list[ShownStep]


class TurnPlan(TypedDict, total=False):
    """What a rollout must know to give a host its turn."""

    # The kinds of change that need a canary, and the resources whose steps disturb.
    kinds: list[str]
    disturbing: list[str]
    busy: bool
    # It is out of service already, and whether its turn is expected to leave it so.
    out: bool
    stays_out: bool
    boot_id: str | None
    # Its copy of the core is behind.
    stale: bool
    # It has a change that is not over, or its last one was rolled back.
    open: bool
    undone: bool
    halt: Halt | None
    # Of a maintenance: nothing on the host calls for it, and the last one that it was through.
    only_asked: bool
    round: Round | None
    # What was asked for and cannot be had.
    unmet: str
    # What it leaves out, if the host's note for audits says otherwise.
    updates_left: list[dict[str, object]] | None


class Outcome(TypedDict, total=False):
    """How a host ended."""

    status: Status
    msg: str
    changed: bool
    steps: list[ShownStep]
    differences: list[dict[str, str]]
    findings: list[ShownFinding]
    warnings: list[str]
    host: Carried | None
    case: Carried | None
    benchmark: Mapping[str, object] | None
    provisional: bool
    rolled_back: bool | None
    # Why it is out of service.
    claims: list[ShownClaim]
    # It is known to be unfit and no operator has held it, which fails the run whatever its status.
    sick: bool
    owes_reboot: bool
    fingerprint: str | None
    # Ansible had left it out before this playbook.
    dropped: bool
    service: Service
    timeline: Timeline
    # The sentence that says which limit sets the rollout's pace. Each host that was to have a turn has the same.
    limit: str


class HostPlan(Outcome, total=False):
    """It is the outcome too, for a host that takes no turn."""

    reboot_required: bool
    rollout: Literal["none", "queued", "early", "first", "blocks"]
    in_effect: InEffect
    turn: TurnPlan
    # The label under which its scheduler is to keep it out. Such a host's turn does nothing else.
    hold: str | None
    # That is for a hold which it does not have yet.
    new_hold: bool
    # The hold is for a sickness on which a repair cannot even begin. It waits for its place as a repair would.
    is_beyond_repair: bool
    # It could not be planned, and we have drained it or cannot read whether we have.
    may_be_out: bool
    gpus_missing: bool
    export: dict[str, object]
    # What its scheduler may call it, if that is to be asked.
    hostname: str
    soak: Soak
    # The controller adds the rest.
    verb: Verb
    tags: list[str]
    asked: str
    limits: Limits
    # For a new hold: gpu_batch_size, and the hold's variables as they were written.
    batch_size: str
    hold_as_written: dict[str, str]
    approved: bool
    not_approved: str | None
    # The warnings about the variables, which hold however the turn ends.
    variable_warnings: list[str]


@dataclass(frozen=True)
class Order:
    """What only the controller knows. It comes with each execution of a turn."""

    run: str
    tags: Sequence[str]
    verb: Verb = Verb.SETUP
    # The rollback follows a failure in this run, so the host stays failed and drained.
    undoing: bool = False
    # No execution of this run has answered yet, so it may take the host from another.
    first: bool = False
    # The kinds of change that the rollout allows the host now. None: it has no turn.
    permit: Sequence[str] | None = None
    # The plan found the node out of service.
    found_out: bool = False
    # The scheduler has drained the node in this turn, and has shown it so and without a job just now.
    drained: bool = False
    is_clear: bool = False
    waited: float = 0
    # Those of the operator's task files that have run, by their variables.
    tasks_done: Sequence[str] = ()
    # For the host to keep once it is through its maintenance.
    round: Round | None = None
    # The scheduler has been given the sickness that a repair has found.
    held: bool = False
    # Names this run's controller, and those of other runs that it has looked for and not found.
    controller: str = ""
    ended: Sequence[str] = ()
    # When each hold that the plan has seen was placed. `gpu_hold: false` releases no later one.
    seen_holds: Sequence[float | None] = ()
    # Somebody has ended our drain, so there is none to keep.
    resumed: bool = False
    # The steps that somebody has approved.
    approved: Sequence[ShownStep] | None = None
    # It is a canary that is to soak, so the host keeps what it changes.
    soaks: bool = False
    # gpu_deadline has passed, so a node that only waits goes back into service.
    is_late: bool = False

    @property
    def rollback(self) -> bool:
        return self.verb == Verb.ROLLBACK


@dataclass(frozen=True)
class Again:
    """Call the engine again."""


@dataclass(frozen=True)
class Wait:
    waiting_for: Sequence[str]
    seconds: float


@dataclass(frozen=True)
class TakeOut:
    """Have the scheduler keep new jobs off the node, and wait for none."""

    label: str


@dataclass(frozen=True)
class Drain:
    """Have the scheduler keep new jobs off the node, and wait for those that it has."""

    waiting_for: Sequence[str] = ()
    # What watches the GPUs for the scheduler must let go of them.
    frees_gpus: bool = False


@dataclass(frozen=True)
class AskRollout:
    kinds: Sequence[str]


@dataclass(frozen=True)
class RunTasks:
    variable: str


@dataclass(frozen=True)
class AwaitReboot:
    boot_id: str | None
    reason: str = ""


@dataclass(frozen=True)
class Resume:
    """Return the node, and then have the engine finish."""


@dataclass(frozen=True)
class FindDrain:
    """The node was out and may go back, but the host has no record of a drain. See whether the scheduler has ours."""


@dataclass(frozen=True)
class StayOut:
    """The node has a claim left. See that the scheduler has it out, and then have the engine finish."""

    # None: the drain is not ours to name.
    label: str | None
    # It has rebooted, so its scheduler must have heard from it since.
    must_be_heard: bool


@dataclass(frozen=True)
class LookForRun:
    """Another run may be at work on the host. See whether its controller is alive."""

    controller: str


@dataclass(frozen=True)
class End:
    """The turn is over."""


Next = Union[
    Again, Wait, TakeOut, Drain, AskRollout, RunTasks, AwaitReboot, Resume, FindDrain, StayOut, LookForRun, End
]


class TurnReply(Outcome, total=False):
    """One execution's answer. It has a status once the turn has come to its end."""

    next: Carried
    # This run has the host's record.
    opened: bool
    # The kinds of change that it has begun. None until the rollout has let it.
    begun: Sequence[str] | None
    disturbed: bool
    # A rollback would mend it. That of a maintenance can only go back to the earlier kernel.
    can_be_undone: bool
    unfinished: bool
    held: bool
    drained: bool


def encode_next(step: object) -> Carried:
    return {"kind": type(step).__name__, **vars(step)}


def decode_next(content: Carried, kinds: Iterable[type[T]]) -> T:
    kind = next(each for each in kinds if each.__name__ == content["kind"])
    return kind(**{name: value for name, value in content.items() if name != "kind"})


def unhandled(step: NoReturn) -> NoReturn:
    """Ends a chain of tests over a union. mypy refuses the call if a member is left."""
    raise TypeError(f"{step!r} is not handled.")
