"""Runs on a host: the collection's core module, which stops at each write to ask the test whether to go on.

A write is a call that changes a GPU, a file being put in place or removed, or a program that can change the host.
"""

import os
import signal
import socket
import sys
import traceback

from support.watched import imported
from support.watched.imported import Worker

PROGRAMS = {"install", "hold", "unhold", "autoinstall", "enable", "start", "modprobe", "shutdown"}
HARMLESS = {"-s", "--simulate", "--download-only"}


def ask(what):
    with socket.socket(socket.AF_UNIX) as test:
        test.connect("watcher")
        test.sendall(f"{what}\n".encode())
        if test.recv(10) == b"die":
            os.kill(os.getpid(), signal.SIGKILL)


def written(event, arguments):
    name, folder = arguments[event == "os.rename"], arguments[-1]
    return os.path.join(os.readlink(f"/proc/self/fd/{folder}") if folder >= 0 else "", name)


def audit(event, arguments):
    path = written(event, arguments) if event in ("os.rename", "os.remove") else ""
    is_kept = ("/etc/" in path or "/var/lib/" in path) and "/var/tmp/gpufleet-" not in path
    if is_kept and (event == "os.rename" or os.path.exists(path)):
        # The callers tell one write of the record from another.
        callers = [
            frame.f_code.co_name
            for frame, _line in traceback.walk_stack(None)
            if "/_engine/" in frame.f_code.co_filename
        ]
        ask(f"{event} {os.path.basename(path)} {' '.join(callers[:3])}")
    words = {os.path.basename(word) for word in arguments[1]} if event == "subprocess.Popen" else set()
    if words & PROGRAMS and not words & HARMLESS:
        ask(" ".join(sorted(words & PROGRAMS)))


def main():
    call = Worker._call

    def watched(worker, method, *arguments):
        reply = call(worker, method, *arguments)
        if method != "read":
            ask(method)
        return reply

    Worker._call = watched
    sys.addaudithook(audit)
    imported.main()


if __name__ == "__main__":
    main()
