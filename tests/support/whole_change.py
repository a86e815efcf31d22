"""Runs on a light host: every stage of a change in one process, as the playbook orders them, with no reboot.

Reads {"options": ..., "backend": ..., "die_at": N} and prints the status. With `die_at` it kills itself at its Nth
write: after each one to a GPU, and between writing a file and putting it in place.
"""

import json
import os
import signal
import sys

from ansible_collections.gpufleet.nvidia.plugins.module_utils._change import engine as change
from ansible_collections.gpufleet.nvidia.plugins.module_utils._change.survey import describe_plan, request_for
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.worker import Worker
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.apply import apply_boot_restore
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.ecc.apply import apply_ecc
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.apply import apply_mig
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.settings.apply import apply_settings


def die_at_write(nth):
    writes = iter(range(1, 10_000))

    def write():
        if next(writes) == nth:
            os.kill(os.getpid(), signal.SIGKILL)

    call = Worker._call

    def counted(worker, method, *arguments):
        reply = call(worker, method, *arguments)
        if method != "read":
            write()
        return reply

    Worker._call = counted
    sys.addaudithook(lambda event, arguments: event == "os.rename" and "gpufleet/" in str(arguments[1]) and write())


def converge(session, options):
    plan = describe_plan(session, options)
    if plan["status"] != "would_change":
        return plan["status"]
    request, run = request_for(session.machine, options), None
    try:
        run = change.begin(session, request, {})["run"]
        if request.ecc_enabled is not None:
            apply_ecc(session, request.ecc_enabled, request.ecc_gpus)
        apply_mig(session, request.layout, request.consent, stage_only=False, ignore_gpu_operator=False)
        apply_settings(session, request.settings)
        apply_boot_restore(session, request.layout, request.settings, {}, {})
        status = change.verify(session, request)["status"]
        change.finish(session, request)
    except GpufleetError as error:
        sys.stderr.write(f"{error}\n")
        stopped = change.stop(session, run, failed=error.status == "failed")
        return "failed" if stopped["disturbed"] else error.status
    return status


def main():
    order = json.load(sys.stdin)
    if order.get("die_at"):
        die_at_write(order["die_at"])
    print(converge(Session(backend=order["backend"]), order["options"]))
