"""Runs modules on a booted host in forks of a process that has imported them, which is most of the work."""

import contextlib
import json
from subprocess import PIPE, CompletedProcess, Popen


class Forks:
    """`command()` gives the command line that starts fork_server.py on the host."""

    def __init__(self, command):
        self._command, self._idle = command, []

    def run(self, module, text):
        request = json.dumps([module, text]).encode() + b"\n"
        while True:
            # A test may run a module while another waits for it, and a reboot ends every server.
            server, is_new = self._take()
            with contextlib.suppress(BrokenPipeError):
                server.stdin.write(request)
                server.stdin.flush()
            started = server.stdout.readline()
            if started and (reply := server.stdout.readline()).endswith(b"\n"):
                self._idle.append(server)
                return CompletedProcess(module, *json.loads(reply))
            said = server.communicate()[1].decode()
            if started or is_new:
                return CompletedProcess(module, 1, "", said)

    def _take(self):
        try:
            return self._idle.pop(), False
        except IndexError:
            return Popen(self._command(), stdin=PIPE, stdout=PIPE, stderr=PIPE), True

    def close(self):
        while self._idle:
            self._idle.pop().communicate()
