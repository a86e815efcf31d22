"""Runs the user's command once for each device, all at once."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

from ..._host.machine import wait_for
from ..._host.model.errors import Refused
from ..model.series import Device
from ..model.wanted import Command

PLACEHOLDER = "{device}"
MOST_OUTPUT = 64 * 2**20
_GRACE = 30
_INTERVAL = 0.05


class Run:
    """One command. Its output goes to a file, so that nothing it leaves behind can keep a pipe open."""

    def __init__(self, argv: Sequence[str], device: Device, output: IO[str]) -> None:
        self.device = device
        self._output = output
        self._stopped_because: str | None = None
        try:
            self._process = subprocess.Popen(
                [argument.replace(PLACEHOLDER, device.uuid) for argument in argv],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, "CUDA_VISIBLE_DEVICES": device.uuid, "NVIDIA_VISIBLE_DEVICES": device.uuid},
                start_new_session=True,
            )
        except OSError as error:
            raise Refused(f"The benchmark's command {argv[0]!r} cannot be started: {error.strerror}.") from None

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def is_over(self) -> bool:
        if os.fstat(self._output.fileno()).st_size > MOST_OUTPUT:
            self._stop(f"printed more than {MOST_OUTPUT >> 20} MiB")
        return bool(self._stopped_because) or not self.running

    def stop_if_running(self, why: str) -> None:
        if self.running:
            self._stop(why)

    def lines(self) -> IO[str]:
        self._output.seek(0)
        return self._output

    def last_words(self) -> str:
        size = os.fstat(self._output.fileno()).st_size
        tail = os.pread(self._output.fileno(), 300, max(0, size - 300)).decode(errors="replace")
        return f"Its output ends: {' '.join(tail.split())!r}" if tail.strip() else "It printed nothing."

    def problem(self) -> str | None:
        if self._stopped_because:
            left = f", and still runs as pid {self._process.pid} after SIGTERM" if self.running else ""
            return f"The command {self._stopped_because}{left}. {self.last_words()}"
        if status := self._process.returncode:
            how = f"exited with {status}" if status > 0 else f"was ended by signal {-status}"
            return f"The command {how}. {self.last_words()}"
        return None

    def _stop(self, why: str) -> None:
        """Never with SIGKILL, which has been seen to hang the GPU that a process was using."""
        if not self._stopped_because:
            self._stopped_because = why
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)


@contextlib.contextmanager
def run_command(command: Command, devices: Sequence[Device]) -> Iterator[list[Run]]:
    """Yields the runs once they are over. Their output lasts as long as the block."""
    with contextlib.ExitStack() as stack:
        runs: list[Run] = []
        try:
            for device in devices:
                output = stack.enter_context(tempfile.TemporaryFile("a+", encoding="utf-8", errors="replace"))
                runs.append(Run(command.argv, device, output))
            wait_for(lambda: sum(run.is_over() for run in runs) == len(runs), command.timeout, _INTERVAL)
        finally:
            for run in runs:
                run.stop_if_running(f"did not finish within {command.timeout} s")
            wait_for(lambda: not any(run.running for run in runs), _GRACE, _INTERVAL)
        yield runs
