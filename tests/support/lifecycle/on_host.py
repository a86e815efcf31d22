"""Runs on the light hosts: a server that forks for each execution, which stops to ask the explorer how to go on.

An execution stops before it replaces or removes a file, after it has written to a GPU, when it sleeps, and when it
starts a program that the explorer stands in for. Its clock is the explorer's.
"""

import contextlib
import errno
import gc
import importlib
import os
import signal
import socket
import sys
import time
import traceback
from multiprocessing.connection import Connection
from pathlib import Path

PLUGINS = "ansible_collections.gpufleet.nvidia.plugins"
STOOD_IN = ("scontrol", "squeue", "systemctl", "shutdown")
# Each of those programs only prints the answer that `_Execution` has put into its environment.
STUB = '#!/bin/sh\nprintf %s "$ANSWER_OUT"; printf %s "$ANSWER_ERR" >&2; exit "$ANSWER_RC"\n'
# A shorter sleep waits for a real process.
_SHORTEST_WAIT = 0.2
_IMPORTED_LATE = [f"ansible.module_utils._internal._json._profiles._module_legacy_{way}" for way in ("c2m", "m2c")]


class _Execution:
    def __init__(self, explorer, root, now, booted):
        self._explorer, self._root, self._now, self._booted = explorer, root, now, booted
        self._pid, self._children = os.getpid(), []

    def watch(self):
        sleep, fork = time.sleep, os.fork

        def watching(call):
            def watched_call(self_, method, *arguments):
                reply = call(self_, method, *arguments)
                if method.startswith(("set_", "create_", "destroy_")):
                    self._ask("gpu")
                return reply

            return watched_call

        def watched_sleep(seconds):
            return self._ask("sleep", seconds) if seconds >= _SHORTEST_WAIT and self._is_main else sleep(seconds)

        def watched_fork():
            self._children.append(pid := fork())
            return pid

        for core in (f"{PLUGINS}.module_utils", "gpufleet_core"):
            worker = importlib.import_module(f"{core}._host.worker").Worker
            worker._call = watching(worker._call)
        time.sleep, os.fork = watched_sleep, watched_fork
        time.time = time.monotonic = lambda: self._now
        time.clock_gettime = lambda _clock: self._now - self._booted
        os.fsync = lambda _descriptor: None  # The machine under the hosts does not lose its power.
        sys.addaudithook(self._audit)

    @property
    def _is_main(self):
        return os.getpid() == self._pid

    def _audit(self, event, arguments):
        if event in ("os.rename", "os.remove") and self._is_main:
            name, folder = arguments[event == "os.rename"], arguments[-1]
            path = os.path.join(os.readlink(f"/proc/self/fd/{folder}") if folder >= 0 else "", name)
            is_on_disk = path.startswith(tuple(f"{self._root}/{top}/" for top in ("etc", "var", "usr")))
            is_change = event == "os.rename" or (os.path.exists(path) and not path.endswith(".new"))
            if is_on_disk and is_change and not self._ask(event.removeprefix("os."), path.removeprefix(self._root)):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        elif event == "subprocess.Popen" and (program := os.path.basename(arguments[1][0])) in STOOD_IN:
            environment = arguments[3]
            rc, out, err = self._ask("program", [program, *arguments[1][1:]], environment.get("SLURM_TIME_FORMAT"))
            environment.update(ANSWER_RC=str(rc), ANSWER_OUT=out, ANSWER_ERR=err)

    def _ask(self, *question):
        try:
            self._explorer.send(question)
            self._now, answer = self._explorer.recv()
        except (EOFError, OSError):
            self._die()
        return answer

    def _die(self):
        """The explorer takes the end of the connection to mean that the host's lock is free, so that is closed last."""
        for pid in self._children:
            with contextlib.suppress(ChildProcessError):
                if not os.waitpid(pid, os.WNOHANG)[0]:
                    os.kill(pid, signal.SIGKILL)
                    os.waitpid(pid, 0)
        os.closerange(0, self._explorer.fileno())
        os.closerange(self._explorer.fileno() + 1, 1024)
        os._exit(1)


def _execute(explorer):
    module, arguments, text, environment, now, booted = explorer.recv()
    os.chdir(root := environment["GPUFLEET_ROOT"])
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [module, *arguments]
    for number in (0, 1, 2):
        os.dup2(os.memfd_create("stream"), number)
    os.pwrite(0, text.encode(), 0)
    _Execution(explorer, root, now, booted).watch()
    try:
        rc = importlib.import_module(f"{PLUGINS}.{module}").main()
    except SystemExit as ended:
        rc = ended.code
    except BaseException:
        traceback.print_exc()
        rc = 1
    sys.stdout.flush()
    sys.stderr.flush()
    explorer.send(("done", rc or 0, *(os.pread(number, os.fstat(number).st_size, 0).decode() for number in (1, 2))))


def serve(requests):
    plugins = Path(next(iter(importlib.import_module(PLUGINS).__path__)))
    for path in (*plugins.glob("modules/*.py"), *plugins.glob("module_utils/**/*.py")):
        if path.stem != "__init__":
            importlib.import_module(".".join((PLUGINS, *path.relative_to(plugins).with_suffix("").parts)))
    for name in ("support.watched.all_imported", "pynvml", *_IMPORTED_LATE):
        with contextlib.suppress(ImportError):
            importlib.import_module(name)
    gc.freeze()  # Collecting garbage would touch, and so copy, every page that a fork shares.
    gc.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(requests, 1, 1)[1]:
        if not os.fork():
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                requests.close()
                os.set_inheritable(descriptors[0], False)
                _execute(Connection(descriptors[0]))
            finally:
                os._exit(0)
        os.close(descriptors[0])


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
