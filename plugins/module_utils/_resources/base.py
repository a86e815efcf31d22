"""What the engine needs of a resource, and what it gives one."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar

from .._host.model.consent import parse_consent
from .._host.model.host import Host
from .._host.model.plan import Plan, Step
from .._host.model.verb import Verb
from .._host.session import Session
from .._variables import TAGS, Declared, is_whole_run
from .model import Snapshot, State

# As a resource's tag: whatever the run's tags are.
ALWAYS = "always"
UNDOABLE = (Verb.SETUP, Verb.ROLLBACK)
MAY_REBOOT = (*UNDOABLE, Verb.MAINTAIN)


@dataclass(frozen=True)
class TurnProgress:
    """How far a turn has come. Some things are done only once in it."""

    # The names of the resources' classes that have been applied since the turn began, or since its reboot.
    applied: Collection[str] = ()
    has_rebooted: bool = False
    # An earlier maintenance was cut off, or failed, after its reboot.
    had_reboot: bool = False


@dataclass(frozen=True)
class Asked:
    """All that a resource is made from."""

    # Without the variables that the tags leave out.
    declared: Declared
    verb: Verb = Verb.SETUP
    tags: Collection[str] = TAGS
    # In a rollback, it takes the place of the declared state.
    snapshot: Snapshot | None = None
    # The driver alone is to come back, since a change has left the host without one that works.
    driver_snapshot: Snapshot | None = None
    # The toolkit's version is declared, so updates must not move it.
    freezes_toolkit: bool = False
    progress: TurnProgress = TurnProgress()
    # How the checks on the host reach its scheduler.
    drain_for_monitor: Mapping[str, object] = field(default_factory=dict)
    # Reads what all the resources have `frozen`.
    read_frozen: Callable[[Session], Mapping[str, str]] = field(default=lambda _session: {})

    def to_restore(self, tag: str) -> Snapshot | None:
        """None if the declared state counts. It is empty for a tag that a rollback leaves out."""
        return self.snapshot if self.snapshot is None or tag in self.tags else Snapshot()


class Resource:
    """One is made for each request, and parses its variables then.

    Every import costs every host at every run, so a resource imports its applier only in `apply`.
    """

    # The runs that plan it. One that lists the rollback takes its state from `Asked.to_restore` there.
    verbs: ClassVar[Collection[Verb]] = (Verb.SETUP,)
    # The tag that chooses it. With None, it is planned only in a whole run.
    tag: ClassVar[str | None] = None
    # It is planned whatever the tags, in a run that renames the devices.
    follows_devices: ClassVar[bool] = False
    # The variables that ask for it, if it needs GPUs. An image build says that it leaves those out.
    needs_gpus_for: ClassVar[Collection[str]] = ()
    # It can take minutes, so what the scheduler and the controller said before it no longer counts afterwards.
    takes_time: ClassVar[bool] = False
    # It is left out of a run that removes the driver.
    needs_driver = True

    def __init__(self, asked: Asked) -> None:
        self.consent = parse_consent(asked.declared)

    @classmethod
    def is_chosen(cls, verb: Verb, tags: Collection[str], coming: Plan) -> bool:
        by_tag = cls.tag in (ALWAYS, *tags) or (cls.tag is None and is_whole_run(tags))
        return verb in cls.verbs and (by_tag or (cls.follows_devices and coming.renames_devices))

    def plan(self, session: Session, host: Host, coming: Plan) -> Plan:
        """Writes nothing. `coming` is what the driver and the resources before this one have yet to do."""
        raise NotImplementedError

    @classmethod
    def record(cls, session: Session, host: Host, declared: Declared) -> None:
        """Call each `recorded` reading that `plan` may need under any inventory, so that a snapshot holds it.

        `declared` serves only for arguments that cannot be foreseen, such as a path.
        """

    def plan_unseen(self, host: Host, coming: Plan) -> Plan:
        """For a preview whose snapshot lacks what `plan` asks for: what can be said without it."""
        return Plan()

    def apply(self, session: Session, host: Host, plan: Plan) -> None:
        """Take the steps of the latest plan under the host's lock, and check them on the host."""
        raise NotImplementedError

    def first_part(self, plan: Plan) -> str | None:
        """A name, if `apply` takes only a part of this plan. The rest is planned anew, and passes the gate again."""
        return None

    def needs_gpus_closed(self, plan: Plan) -> bool:
        """Whether even a program that only watches the GPUs is in the way of this plan."""
        return False

    def calls_for_tasks(self, plan: Plan) -> bool:
        """Whether the operator's tasks are to surround this plan."""
        return plan.disturbs

    def waits_for_reboot(self, host: Host, step: Step) -> bool:
        """Whether a step that is left cannot be taken before the reboot that the host is owed."""
        return not host.answers

    def snapshot(self, session: Session, host: Host) -> State:
        """Its keys of the state before a change."""
        return {}

    def export(self, session: Session, host: Host) -> dict[str, object]:
        """The variables that would keep what the host has of it."""
        return {}

    def frozen(self, session: Session, declared: Declared) -> Mapping[str, str]:
        """The packages that a maintenance must leave at these versions. No tag has been applied to `declared`."""
        return {}

    def touches(self, host: Host, plan: Plan) -> dict[str, list[str]]:
        """What a rollback of this plan would have to restore, by PCI address or under "host"."""
        return {}
