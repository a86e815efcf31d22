"""What a drain needs of a scheduler, and the way to its programs."""

from __future__ import annotations

import abc
import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path

from ..._host.machine import Completed, Machine
from ..._host.model.errors import GpufleetError
from ..._host.model.secrecy import hidden, secrets_among
from ..model.devices import Devices
from ..model.node import Node, Notes, Standing, Work
from ..model.wanted import Argv, WantedDrain


class _SearchingMachine(Machine):
    """Schedulers are installed wherever a site likes, so the operator's paths and PATH count."""

    def __init__(self, search_path: str | None) -> None:
        super().__init__()
        self._search_path = search_path

    def which(self, program: str) -> Path | None:
        found = shutil.which(os.path.expanduser(program), path=self._search_path)
        return Path(found).absolute() if found else super().which(program)


class Scheduler(abc.ABC):
    title: str
    # Our drain can lie on top of somebody else's, and be taken off again without ending theirs.
    can_stack = True

    def __init__(self, wanted: WantedDrain, *, recorded: bool, notes: Notes) -> None:
        self.wanted = wanted
        # The host has a record of our drain.
        self.recorded = recorded
        self.notes = notes
        self._machine = _SearchingMachine(wanted.environment.get("PATH"))

    @abc.abstractmethod
    def node(self, name: str) -> Node | None:
        """None if the scheduler has no such node."""

    @abc.abstractmethod
    def census(self, names: Sequence[str]) -> list[Standing]:
        """All of its nodes or, if it cannot list them, those of these names. The first is the asking host's."""

    @abc.abstractmethod
    def work(self, name: str) -> Work:
        """What runs on the node."""

    @abc.abstractmethod
    def drain(self, name: str, reason: str) -> None:
        """Keep new jobs off a node that has no drain of ours. Running ones go on."""

    @abc.abstractmethod
    def resume(self, name: str, patience: float) -> None:
        """End a drain that is ours, and leave what lay under it."""

    def notes_for(self, name: str, *, is_hold: bool) -> Notes:
        """What the host must have on record before the node is drained."""
        return self.notes

    def is_reserved(self, name: str) -> bool:
        """Whether `secure` still keeps the node out, though the scheduler may have ended its drain."""
        return False

    def secure(self, name: str) -> list[str]:
        """See that a drain of ours does not end by itself. Returns warnings of what could not be done."""
        return []

    def tidy(self, name: str) -> None:  # noqa: B027
        """Take away what is left of a drain that is no longer ours."""

    def relabel(self, name: str, reason: str) -> bool:
        """Give a drain that is ours another reason. Says whether that changed anything."""
        return False

    def objection(self) -> str | None:
        """Why a drain would do harm here."""
        return None

    def why_unheard(self, name: str, devices: Devices) -> str | None:
        """What shows that the node's agent does not talk to the scheduler in this boot, and what to look at."""
        return None

    def why_not_ready(self, name: str, devices: Devices) -> str | None:
        """How the scheduler's view of the node's GPUs differs from the host's."""
        return None

    def _run(self, *argv: str, **environment: str) -> Completed:
        if self._machine.which(argv[0]) is None:
            raise GpufleetError(
                f"{argv[0]} is not a program on {os.uname().nodename}. Install it, set PATH in gpu_drain_environment, "
                "or name a host that has it in gpu_drain_delegate."
            )
        try:
            return self._machine.run(argv, environment={**self.wanted.environment, **environment})
        except OSError as error:
            raise GpufleetError(f"Cannot run {argv[0]}: {error.strerror}.") from error

    def _run_operators(self, argv: Argv, shown_as: Argv, secrets: Collection[str]) -> Completed:
        """For a command that the operator wrote, which no message may repeat. What it answers is left to be parsed."""
        secrets = {*secrets, *secrets_among(self.wanted.environment)}  # Now, since a message may cut one in two.
        try:
            done = self._run(*argv)
        except GpufleetError as error:
            said = str(error).replace(f"`{' '.join(argv)}`", f"`{' '.join(shown_as)}`")
            raise type(error)(hidden(said, secrets)) from None
        answer = hidden(done.stdout, secrets) if done.rc else done.stdout
        return Completed(shown_as, done.rc, answer, hidden(done.stderr, secrets))
