"""The host's programs, its lock and, from files.py, its files."""

from __future__ import annotations

import contextlib
import fcntl
import io
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from .files import Files
from .model.errors import GpufleetError, Locked, NoProgram, Refused, Unresponsive
from .model.gpu import WORKER
from .recording import Reading, recorded

_PROGRAM_FOLDERS = ("/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin")
_MAX_OUTPUT_MIB = 64
_LOCK = "/run/gpufleet.lock"
_LONGEST_BOOT = 600


@dataclass(frozen=True)
class Completed:
    argv: tuple[str, ...]
    rc: int
    stdout: str
    stderr: str

    def check(self) -> Completed:
        if self.rc:
            said = "\n".join((self.stdout + self.stderr).strip().splitlines()[-15:])
            raise GpufleetError(f"`{' '.join(self.argv)}` exited with {self.rc}: {said}")
        return self


class Machine(Files):
    # It stands for a host's snapshot, and so has no files, programs or package manager.
    is_snapshot = False
    # A plan has gone by something that its snapshot does not say, and so is provisional.
    has_assumed = False
    # What `ask` has been told, by command. None while the host may change.
    _told: dict[tuple[str, ...], Completed] | None = None

    def answer(self, reading: Reading, arguments: Sequence[object], options: Mapping[str, object]) -> object:
        return reading.read(self, *arguments, **options)

    def boot_id(self) -> str | None:
        return self.value("/proc/sys/kernel/random/boot_id")

    def boot_time(self) -> float | None:
        """When the first process started, which is right in a container too."""
        if not (stat := self.read("/proc/1/stat")):
            return None
        # The btime of /proc/stat is cut to seconds, and would make what was written just before a reboot look newer.
        kernel_started = time.time() - time.clock_gettime(time.CLOCK_BOOTTIME)
        return kernel_started + int(stat.rpartition(")")[2].split()[19]) / os.sysconf("SC_CLK_TCK")

    def has_just_booted(self) -> bool:
        """Its services may still be starting."""
        return time.time() - (self.boot_time() or 0) < _LONGEST_BOOT

    def name_as_worker(self) -> None:
        """So that another run does not take this process, which has the GPUs open, for a job."""
        with contextlib.suppress(OSError):
            self.path("/proc/self/comm").write_text(WORKER)

    def which(self, program: str) -> Path | None:
        candidates = (f"{folder}/{program}" for folder in _PROGRAM_FOLDERS)
        present = (path for path in candidates if os.access(self.path(path), os.X_OK))
        return next((self.path(path) for path in present if not self.why_untrusted(path)), None)

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout: float = 120,
        environment: Mapping[str, str] | None = None,
        cwd: Path | None = None,
        starts_daemons: bool = False,
        take: Callable[[bytes], None] | None = None,
    ) -> Completed:
        """Run a program in the C locale. One that outlives the timeout, or floods us, is killed and not waited for.

        A daemon may inherit the output. It would keep a pipe open for ever, or die of one that is closed, so a program
        that `starts_daemons` writes to files. `take` gets output of any size, in pieces of which the last is empty.
        """
        program = self.which(argv[0])
        if program is None:
            raise NoProgram(f"{argv[0]} is not installed.")
        with contextlib.ExitStack() as stack:
            files = _output_files(stack) if starts_daemons else []
            try:
                process = subprocess.Popen(
                    [str(program), *argv[1:]],
                    stdin=subprocess.DEVNULL,
                    stdout=files[0] if files else subprocess.PIPE,
                    stderr=files[1] if files else subprocess.PIPE,
                    env={**os.environ, "LC_ALL": "C", "LANGUAGE": "", **(environment or {})},
                    cwd=cwd,
                    start_new_session=True,  # A package transaction must outlast a connection that drops.
                )
            except OSError as error:
                raise GpufleetError(f"{argv[0]} cannot be started: {error.strerror}.") from error
            try:
                stdout, stderr = _read_at_exit(process, timeout, files) if files else _collect(process, timeout, take)
            except Unresponsive as error:
                # subprocess.run would wait here, for ever if the program is stuck inside the driver.
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise Unresponsive(f"`{' '.join(argv)}` {error}.") from None
        return Completed(tuple(argv), process.returncode, stdout, stderr)

    def ask(self, *argv: str) -> Completed:
        """Run a program that only reads. While the host is `unchanging`, all who ask the same share one run."""
        told = {} if self._told is None else self._told
        if argv not in told:
            told[argv] = self.run(argv)
        return told[argv]

    @contextlib.contextmanager
    def unchanging(self) -> Iterator[None]:
        """Around work that changes no package and no kernel module."""
        self._told = {}
        try:
            yield
        finally:
            self._told = None

    @contextlib.contextmanager
    def locked(self, timeout: float) -> Iterator[None]:
        """Be the host's one writer. The kernel frees the lock if the holder dies."""
        try:
            descriptor = self.open(_LOCK, os.O_RDWR | os.O_CREAT)
        except PermissionError:
            self.require_trusted(_LOCK)
            raise Refused("Changing a GPU host needs root. Use `become: true`.") from None
        try:
            if not wait_for(lambda: try_lock(descriptor), timeout):
                raise Locked(f"Another run, or the boot restore, has held {_LOCK} for {timeout:g} s.")
            yield
        finally:
            # A forked child that is stuck in the driver shares the descriptor, and must not keep the lock.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
            os.close(descriptor)


@recorded("has_program")
def has_program(machine: Machine, program: str) -> bool:
    return machine.which(program) is not None


@recorded("has_file", assume=False)
def has_file(machine: Machine, path: str) -> bool:
    return machine.exists(path)


@recorded("trusted", assume=None)
def require_trusted(machine: Machine, path: str) -> None:
    machine.require_trusted(path)


def wait_for(condition: Callable[[], object], timeout: float, interval: float = 0.5) -> bool:
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() >= deadline:
            return False
        time.sleep(interval)
    return True


def _collect(process: subprocess.Popen[bytes], timeout: float, take: Callable[[bytes], None] | None) -> list[str]:
    """Like `communicate`, with a limit on the output too."""
    deadline = time.monotonic() + timeout
    late = Unresponsive(f"did not finish within {timeout:g} s")
    outputs = {stream.fileno(): bytearray() for stream in (process.stdout, process.stderr) if stream}
    still_open = list(outputs)
    while still_open:
        ready = select.select(still_open, [], [], max(deadline - time.monotonic(), 0))[0]
        if time.monotonic() >= deadline:
            raise late
        for descriptor in ready:
            chunk = os.read(descriptor, 2**20)
            is_output = process.stdout and descriptor == process.stdout.fileno()
            (take if take and is_output else outputs[descriptor].extend)(chunk)
            if not chunk:
                still_open.remove(descriptor)
            elif len(outputs[descriptor]) > _MAX_OUTPUT_MIB * 2**20:
                raise Unresponsive(f"printed more than {_MAX_OUTPUT_MIB} MiB")
    try:
        process.communicate(timeout=max(deadline - time.monotonic(), 1))
    except subprocess.TimeoutExpired:
        raise late from None
    return [_as_text(output) for output in outputs.values()]


def _output_files(stack: contextlib.ExitStack) -> list[IO[bytes]]:
    import tempfile  # Every import costs every host at every run.

    return [stack.enter_context(tempfile.TemporaryFile("a+b")) for _stream in ("stdout", "stderr")]


def _read_at_exit(process: subprocess.Popen[bytes], timeout: float, files: Sequence[IO[bytes]]) -> list[str]:
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        raise Unresponsive(f"did not finish within {timeout:g} s") from None
    sizes = {file.fileno(): min(os.fstat(file.fileno()).st_size, _MAX_OUTPUT_MIB * 2**20) for file in files}
    return [_as_text(os.pread(descriptor, size, 0)) for descriptor, size in sizes.items()]


def _as_text(output: bytes | bytearray) -> str:
    return io.TextIOWrapper(io.BytesIO(output), "utf-8", "replace").read()


def try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
