"""Runs Python on a light host in a fork of a process that has imported the collection, which is most of the work."""

import gc
import importlib
import multiprocessing
import multiprocessing.connection
import multiprocessing.forkserver
import os
import sys
import tempfile
import threading
from functools import cache
from pathlib import Path
from subprocess import CompletedProcess
from unittest import mock

from support.pythons import PROJECT

MODULES = "ansible_collections.gpufleet.nvidia.plugins.modules"
# Ansible imports these only as a module runs. The server passes over a name that it cannot import.
_IMPORTED_LATE = [f"ansible.module_utils._internal._json._profiles._module_legacy_{way}" for way in ("c2m", "m2c")]
_STARTING = threading.Lock()


def run_forked(host, module, text=""):
    """Calls the Python module's `main`, with `text` on its standard input."""
    # The loader reads its path only at start-up. A relative one lets each fork choose a host by its working directory.
    libraries = [os.path.relpath(each, host.root) for each in host.environment["LD_LIBRARY_PATH"].split(":")]
    with tempfile.TemporaryDirectory() as scratch:
        stdin, stdout, stderr = streams = [Path(scratch, name) for name in ("stdin", "stdout", "stderr")]
        stdin.write_text(text)
        # Each fork would otherwise import the main script, and with that all of pytest.
        with _STARTING, mock.patch.object(sys.modules["__main__"], "__file__", None, create=True):
            task = (module, streams, host.root, os.environ | host.environment)
            process = _server(":".join(libraries)).Process(target=_run, args=task)
            process.start()
        multiprocessing.connection.wait([process.sentinel])
        with _STARTING:  # A start collects the exit status of other forks, and two threads must not both read one.
            process.join()
        return CompletedProcess(module, process.exitcode, stdout.read_text(), stderr.read_text())


@cache
def _server(libraries):
    context = multiprocessing.get_context("forkserver")
    sources = (*PROJECT.glob("plugins/modules/*.py"), *PROJECT.glob("plugins/module_utils/**/*.py"))
    parts = (path.relative_to(PROJECT / "plugins").with_suffix("").parts for path in sources if path.stem != "__init__")
    modules = [".".join((MODULES.rpartition(".")[0], *each)) for each in parts]
    context.set_forkserver_preload(
        [__name__, "support.watched.core", "support.watched.all_imported", *_IMPORTED_LATE, *modules]
    )
    with mock.patch.dict(os.environ, LD_LIBRARY_PATH=libraries, PYTHONPATH=f"{PROJECT}/collections:{PROJECT}/tests"):
        multiprocessing.forkserver.ensure_running()
    return context


def _run(module, streams, root, environment):
    gc.freeze()  # Collecting garbage would touch, and so copy, every page that the fork shares.
    os.chdir(root)
    os.environ.clear()
    os.environ.update(environment)
    sys.path.insert(0, environment["PYTHONPATH"])
    sys.argv = [module]
    for number, stream in zip((sys.stdin.fileno(), 1, 2), streams, strict=True):
        os.dup2(os.open(stream, os.O_RDWR | os.O_CREAT), number)
    sys.exit(importlib.import_module(module).main())
