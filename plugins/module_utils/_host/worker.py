"""An object that lives in a child process, so that a call which hangs or crashes can be abandoned."""

from __future__ import annotations

import functools
import os
import pickle
import select
import signal
import weakref
from collections.abc import Callable
from typing import IO, Any, NoReturn

from .machine import wait_for
from .model.errors import GpufleetError, Unresponsive

# A child that kept the way to another worker open would keep that one from ending.
_WAYS: weakref.WeakSet[IO[bytes]] = weakref.WeakSet()
# In seconds: for a child to let go of the GPUs, and for one that was killed, which may be stuck in the driver.
_ENDING, _DYING = 10, 2


class Worker:
    """Forwards method calls to the object that `build` makes in the child."""

    def __init__(self, build: Callable[[], object], timeout: float) -> None:
        self.timeout = timeout
        request_out, request_in = os.pipe()
        reply_out, reply_in = os.pipe()
        self._pid: int | None = os.fork()
        if self._pid == 0:
            os.close(request_in)
            os.close(reply_out)
            for way in list(_WAYS):
                way.close()
            _serve(build, os.fdopen(request_out, "rb"), os.fdopen(reply_in, "wb"))
        os.close(request_out)
        os.close(reply_in)
        self._requests = os.fdopen(request_in, "wb", buffering=0)
        self._replies = os.fdopen(reply_out, "rb")
        _WAYS.update((self._requests, self._replies))
        try:
            self._reply()
        except GpufleetError:
            self.close()
            raise

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return functools.partial(self._call, method)

    @property
    def alive(self) -> bool:
        return self._pid is not None

    def close(self, patience: float = _ENDING) -> None:
        """Let the child end, which releases the GPUs that it has open."""
        pid, self._pid = self._pid, None
        if pid is not None:
            self._requests.close()
            self._replies.close()
            wait_for(lambda: os.waitpid(pid, os.WNOHANG)[0], timeout=min(self.timeout, patience), interval=0.002)

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            self._requests.write(pickle.dumps((method, arguments)))
        except BrokenPipeError:
            self._abandon("The process that calls the driver's library has died.")
        return self._reply()

    def _reply(self) -> Any:
        if not select.select([self._replies], [], [], self.timeout)[0]:
            self._abandon(f"The driver did not answer within {self.timeout:g} s.")
        try:
            reply = pickle.load(self._replies)
        except (EOFError, pickle.UnpicklingError):
            self._abandon("The driver's library crashed the process that called it.")
        if isinstance(reply, GpufleetError):
            raise reply
        return reply

    def _abandon(self, why: str) -> NoReturn:
        if self._pid is not None:
            os.kill(self._pid, signal.SIGKILL)
        self.close(_DYING)
        raise Unresponsive(why)


def _serve(build: Callable[[], object], requests: IO[bytes], replies: IO[bytes]) -> NoReturn:
    def answer(work: Callable[[], object]) -> None:
        try:
            reply = work()
        except GpufleetError as error:
            reply = error
        except Exception as error:
            reply = GpufleetError(f"Calling the driver failed with {error!r}.")
        pickle.dump(reply, replies)
        replies.flush()

    try:
        # A stuck child that kept the module's output open would keep the SSH command from ending.
        nowhere = os.open(os.devnull, os.O_RDWR)
        for stream in (0, 1, 2):
            os.dup2(nowhere, stream)
        built: list[object] = []
        answer(lambda: built.append(build()))
        while built:
            method, arguments = pickle.load(requests)
            answer(functools.partial(getattr(built[0], method), *arguments))
    finally:
        os._exit(0)
