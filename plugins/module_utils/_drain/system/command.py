"""Any other scheduler, through the operator's commands."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from ..._host.machine import Completed
from ..._host.model.errors import GpufleetError
from ..._host.model.secrecy import hidden, secrets_in
from ..model.node import SOMEBODY, Node, Notes, Standing, Work
from ..model.wanted import Argv, Commands, WantedDrain
from .scheduler import Scheduler


class Command(Scheduler):
    title = "the scheduler"
    # The commands can only set and clear one flag.
    can_stack = False

    def __init__(self, wanted: WantedDrain, commands: Commands, *, recorded: bool, notes: Notes) -> None:
        super().__init__(wanted, recorded=recorded, notes=notes)
        self._commands = commands

    def node(self, name: str) -> Node:
        commands = self._commands
        done = self._run_for(name, "status_command", commands.status)
        if commands.status_pattern:
            drained = bool(commands.status_pattern.search(done.check().stdout))
        elif done.rc in (0, 1):
            drained = done.rc == 0
        else:
            raise GpufleetError(
                f"gpu_drain_status_command exited with {done.rc}, not 0 (drained) or 1 (in service): "
                f"{(done.stdout + done.stderr).strip()[-500:]}"
            )
        # Most programs that fail exit with 1 too, and a pipeline may exit with 0.
        if not drained and done.stderr.strip() and (done.rc or not done.stdout.strip()):
            raise GpufleetError(
                f"gpu_drain_status_command exited with {done.rc} and wrote to standard error, so it is not taken to "
                f"mean in service: {done.stderr.strip()[-500:]}"
            )
        if not drained:
            return Node(name, None)
        # With no pattern for the owner, the host's record is all there is to go by.
        ours = self.recorded and (commands.owner_pattern is None or commands.owner_pattern.search(done.stdout))
        return Node(name, "us" if ours else "others")

    def census(self, names: Sequence[str]) -> list[Standing]:
        nodes = [self.node(name) for name in names[:1]]
        for name in names[1:]:
            with contextlib.suppress(GpufleetError):  # The inventory may have hosts that the scheduler has not.
                nodes.append(self.node(name))
        return [
            Standing(node.name, True, True, node.drained_by == "us", SOMEBODY, "it is drained")
            if node.drained_by
            else Standing(node.name)
            for node in nodes
        ]

    def work(self, name: str) -> Work:
        listed = self._run_for(name, "jobs_command", jobs).check().stdout if (jobs := self._commands.jobs) else ""
        listed = hidden(listed, self._secrets(name))
        return Work(tuple(" ".join(line.split()) for line in listed.splitlines() if line.strip()))

    def drain(self, name: str, reason: str) -> None:
        self._run_for(name, "command", self._commands.drain, reason).check()

    def resume(self, name: str, patience: float) -> None:
        self._run_for(name, "resume_command", self._commands.resume).check()

    def _run_for(self, name: str, variable: str, argv: Argv, reason: str = "") -> Completed:
        filled = tuple(word.replace("{node}", name).replace("{reason}", reason) for word in argv)
        return self._run_operators(filled, (f"gpu_drain_{variable}",), self._secrets(name))

    def _secrets(self, name: str) -> set[str]:
        commands = self._commands
        argvs = (commands.drain, commands.resume, commands.status, commands.jobs)
        return {secret for argv in argvs for secret in secrets_in(argv)} - {name}
