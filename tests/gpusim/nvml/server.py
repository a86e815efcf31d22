"""The library's coprocess: answers requests on standard input until the library closes it."""

from __future__ import annotations

import os
import select
import struct

from gpusim.driver import Driver
from gpusim.errors import SUCCESS, DeviceError
from gpusim.machine import Machine
from gpusim.nvml.board_calls import BoardCalls

REQUEST = struct.Struct("32s4Q128s")
CRASH = 1000


def _answer(calls: BoardCalls, name: str, arguments: list[int], text: str) -> tuple[int, list[int | str]]:
    driver = calls.driver
    driver.refresh()
    if name == "initialise":
        driver.machine.count_call("nvml")
    if driver.state.faults.crash:
        return CRASH, []
    if name == "initialise":
        # Waiting on the channel ends the hang as soon as the caller is killed.
        select.select([0], [], [], driver.state.faults.hang_seconds)
    method = getattr(calls, name)
    try:
        driver.initialise()
        return SUCCESS, (method(text) if text else method(*arguments[: method.__code__.co_argcount - 1])) or []
    except DeviceError as error:
        return error.code, []


def main(machine: str, argv: list[str]) -> int:
    # The caller's pipes must close when it ends, not when this process does.
    os.close(1)
    os.closerange(3, 1024)
    calls = BoardCalls(Driver(Machine(machine), argv[1].rpartition(".so.")[2], "nvml"))
    try:
        while request := os.read(0, REQUEST.size):
            name, *arguments, text = REQUEST.unpack(request)
            code, results = _answer(calls, name.rstrip(b"\0").decode(), arguments, text.rstrip(b"\0").decode())
            words = "".join(result for result in results if isinstance(result, str)).encode(errors="surrogateescape")
            values = [result for result in results if not isinstance(result, str)]
            os.write(0, struct.pack(f"2Q255sx{len(values)}Q", code, len(values), words, *values))
    except ConnectionError:
        pass  # the caller was killed while it waited
    return 0
