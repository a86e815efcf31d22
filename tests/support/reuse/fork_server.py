"""Runs on a booted host. For each line of JSON, it imports a module and calls its `main` in a fork."""

import gc
import importlib
import json
import os
import sys


def text_of(descriptor):
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


def serve():
    """Returns only in a fork, with the module to run."""
    with open(os.dup(0)) as requests, open(os.dup(1), "w") as replies:
        for line in requests:
            name, text = json.loads(line)
            print("started", file=replies, flush=True)
            module = importlib.import_module(name)
            gc.freeze()
            streams = [os.memfd_create(each) for each in ("stdin", "stdout", "stderr")]
            os.pwrite(streams[0], text.encode(), 0)
            if not (child := os.fork()):
                for number, stream in enumerate(streams):
                    os.dup2(stream, number)
                    os.close(stream)
                return module
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            print(json.dumps([status, *map(text_of, streams[1:])]), file=replies, flush=True)
            for stream in streams:
                os.close(stream)
    sys.exit()


if __name__ == "__main__":
    # This makes it a child of the host's systemd, which at shutdown waits long for any other process.
    if os.fork():
        os._exit(0)
    sys.exit(serve().main())
