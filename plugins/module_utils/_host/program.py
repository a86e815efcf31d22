"""A long program on the GPUs, which is watched and can be stopped."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any

from .machine import wait_for
from .model.errors import Refused

MOST_OUTPUT = 64 * 2**20
_GRACE = 30
_INTERVAL = 0.05


class Program:
    """Its output goes to a file, so that nothing it leaves behind can keep a pipe open."""

    def __init__(self, argv: Sequence[str], output: IO[str], **how: Any) -> None:
        self._output = output
        self._stopped_because: str | None = None
        try:
            self._process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **how
            )
        except OSError as error:
            raise Refused(f"The command {argv[0]!r} cannot be started: {error.strerror}.") from None

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def exit_status(self) -> int | None:
        return self._process.poll()

    @property
    def running(self) -> bool:
        return self.exit_status is None

    @property
    def was_stopped(self) -> bool:
        return self._stopped_because is not None

    def is_over(self) -> bool:
        if os.fstat(self._output.fileno()).st_size > MOST_OUTPUT:
            self._stop(f"printed more than {MOST_OUTPUT >> 20} MiB")
        return self.was_stopped or not self.running

    def stop_if_running(self, why: str) -> None:
        if self.running:
            self._stop(why)

    def lines(self) -> IO[str]:
        self._output.seek(0)
        return self._output

    def last_words(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), 300, max(0, size - 300)).decode(errors="replace")
        # The cut may have left half a secret, which nothing would recognise.
        words = tail.split()[size > 300 :]
        return f"Its output ends: {' '.join(words)!r}" if tail.strip() else "It printed nothing."

    def ending(self) -> str | None:
        """How it ended, unless that was well."""
        if self._stopped_because:
            return self._stopped_because + f", and still runs as pid {self.pid} after SIGTERM" * self.running
        if status := self.exit_status:
            return f"exited with {status}" if status > 0 else f"was ended by signal {-status}"
        return None

    def _stop(self, why: str) -> None:
        """Never with SIGKILL, which has been seen to hang the GPU that a process was using."""
        if not self._stopped_because:
            self._stopped_because = why
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGTERM)


@contextlib.contextmanager
def run_programs(
    commands: Sequence[tuple[Sequence[str], dict[str, Any]]],
    timeout: float,
    reason_to_stop: Callable[[Sequence[Program]], str | None] = lambda _programs: None,
) -> Iterator[list[Program]]:
    """Each command is its arguments and Popen's options. Yields them once they are over, with their output."""
    programs: list[Program] = []
    reason = None

    def are_over() -> bool:
        nonlocal reason
        return sum(each.is_over() for each in programs) == len(programs) or bool(reason := reason_to_stop(programs))

    with contextlib.ExitStack() as stack:
        try:
            for argv, how in commands:
                output = stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))
                programs.append(Program(argv, output, **how))
            wait_for(are_over, timeout, _INTERVAL)
        finally:
            for program in programs:
                program.stop_if_running(reason or f"did not finish within {timeout:g} s")
            wait_for(lambda: not any(program.running for program in programs), _GRACE, _INTERVAL)
        yield programs
