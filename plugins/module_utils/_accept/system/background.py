"""Work that goes on after its module has returned, so that any number of hosts work at once, whatever `forks` is.

It holds a lock on its result's file while it runs. Removing that file asks it to stop.
"""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Callable
from typing import IO, Any

from ..._host.machine import Machine, try_lock, wait_for
from ..._host.model.errors import GpufleetError, Refused

IsCalledOff = Callable[[], bool]
# Longer than a program has to end after SIGTERM.
_STOPPING = 50


def launch(machine: Machine, token: str, work: Callable[[IsCalledOff], dict[str, Any]]) -> None:
    try:
        descriptor = machine.open(_path(token), os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return  # The answer to the first request was lost.
    except PermissionError:
        raise Refused("An acceptance needs root. Use `become: true`.") from None
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        if child := os.fork():
            os.waitpid(child, 0)
            return
        try:
            os.setsid()
            os.chdir("/")
            nowhere = os.open(os.devnull, os.O_RDWR)
            for stream in (0, 1, 2):
                os.dup2(nowhere, stream)
            if not os.fork():
                _work_into(file, work)
        finally:
            os._exit(0)


def collect(machine: Machine, token: str, seconds: float, *, last_call: bool) -> dict[str, Any] | None:
    """The result, or None if the work goes on. After the `last_call` it does not."""
    path = _path(token)
    if not machine.exists(path):
        raise GpufleetError("The host has no trace of the test that was started. It may have rebooted.")
    with os.fdopen(machine.open(path), encoding="utf-8") as file:
        if not (wait_for(lambda: try_lock(file.fileno()), seconds, 0.1) or last_call):
            return None
        machine.remove(path)
        wait_for(lambda: try_lock(file.fileno()), _STOPPING, 0.1)
        text = file.read()
    if not text:
        raise GpufleetError("The process that ran the test has died, or hangs in the driver.")
    return dict(json.loads(text))


def _work_into(file: IO[str], work: Callable[[IsCalledOff], dict[str, Any]]) -> None:
    try:
        result = work(lambda: os.fstat(file.fileno()).st_nlink == 0)
    except GpufleetError as error:
        result = {"failed": True, "status": error.status, "msg": str(error)}
    except Exception as error:  # Nobody would see its traceback.
        result = {"failed": True, "status": "failed", "msg": f"The test failed with {error!r}."}
    json.dump(result, file)
    file.flush()
    fcntl.flock(file, fcntl.LOCK_UN)  # A child that is stuck in the driver shares the lock.


def _path(token: str) -> str:
    return f"/run/gpufleet-accept-{token}.json"
