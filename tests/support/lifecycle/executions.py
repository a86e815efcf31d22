"""The explorer's end of the executions on the hosts."""

import atexit
import contextlib
import os
import socket
import subprocess
import sys
from functools import cache
from multiprocessing.connection import Connection

from support.pythons import PROJECT


class Execution:
    """It moves only between `answer` and the next question. That of a boot belongs to no run."""

    def __init__(self, run, host, module, arguments, text, environment, now, booted):
        # The loader reads its path only at start-up. A relative one lets each fork choose a host by its folder.
        libraries = (os.path.relpath(each, host.root) for each in host.environment["LD_LIBRARY_PATH"].split(":"))
        self._socket, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(_server(":".join(libraries)), [b"."], [theirs.fileno()])
        self._connection = Connection(os.dup(self._socket.fileno()))
        self._connection.send((module, arguments, text, host.environment | environment, now, booted))
        self.run, self.was_killed = run, False

    def question(self):
        return self._connection.recv()

    def answer(self, now, answer):
        self._connection.send((now, answer))

    def kill(self):
        self.was_killed = True
        self._socket.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionError):
            while self._socket.recv(4096):
                pass

    def close(self):
        self._connection.close()
        self._socket.close()


@cache
def _server(libraries):
    ours, theirs = socket.socketpair()
    paths = {"LD_LIBRARY_PATH": libraries, "PYTHONPATH": f"{PROJECT}/collections:{PROJECT}/tests"}
    with theirs:
        server = subprocess.Popen(
            [sys.executable, "-m", "support.lifecycle.on_host", str(theirs.fileno())],
            env=os.environ | paths | {"PYTHONHASHSEED": "0"},
            stdin=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
        )
    atexit.register(server.wait)
    atexit.register(ours.close)
    return ours
