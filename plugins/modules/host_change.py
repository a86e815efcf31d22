#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: host_change
short_description: Open, guard and close a change to a whole GPU host
description:
  - Keeps the record of a change on the host, so that a run which is cut off is finished by the next, and so that no
    change gets a second reboot.
  - The playbooks and the C(gpu_reboot) role call it around the modules that make the change. It never reboots.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.request
  - gpufleet.nvidia._common.runtime
  - gpufleet.nvidia._common.runtime_contents
options:
  run:
    description: What V(begin) returned as RV(run). A later stage fails if another run has begun since.
    type: str
  stage:
    description: Where the change stands.
    type: str
    required: true
    choices:
      begin: Plans again, fails if the plan is blocked, and records the host's state.
      wait: Waits up to two minutes for the jobs that are in the way, and defers the host past O(busy_timeout).
      before_reboot: Says whether to reboot, which needs a staged change, consent, idle GPUs and a sound driver.
      after_reboot: Checks that the reboot did its work, and brings back what it wiped and the request does not name.
      verify: Fails unless the host is as wanted or waits for a reboot, and is healthy.
      finish: Closes the record.
      fail: After a failure, says what was done, and keeps the record so that the next run starts with this host.
      withdraw: After a deferral or a refusal, says what was done, and drops the record if that is nothing.
"""

EXAMPLES = r"""
- name: Decide whether to reboot for ECC
  gpufleet.nvidia.host_change:
    stage: before_reboot
    ecc_enabled: false
    allow_reboot: true
  register: gate
"""

RETURN = r"""
resources:
  description: The resources that have steps to take.
  returned: at V(begin), and at V(wait) once it is over
  type: list
  elements: str
ready:
  description: Whether the change can start with no drain and no wait.
  returned: with RV(resources)
  type: bool
run:
  description: A name for this run, to pass to the later stages.
  returned: at V(begin)
  type: str
proves:
  description: Whether the change reaches the driver or a GPU, so that the host can be a canary.
  returned: at V(begin)
  type: bool
benchmark_before:
  description: Whether the gate is to record a baseline first.
  returned: at V(begin)
  type: bool
benchmark_after:
  description: Whether the gate is to judge the change.
  returned: at V(begin)
  type: bool
rollback_to:
  description: The wanted state that undoes the last change.
  returned: at V(begin), with O(rollback)
  type: dict
waiting:
  description: The jobs have not ended, and the stage is to be run again.
  returned: at V(wait), until it is over
  type: bool
driver_status:
  description: The driver's status, as in the facts.
  returned: up to V(verify)
  type: str
host:
  description: A summary of the driver and the GPUs, for reports.
  returned: at V(verify)
  type: dict
findings:
  description: The findings of M(gpufleet.nvidia.health_info).
  returned: at V(verify), if a GPU or the driver changed
  type: list
  elements: dict
resume:
  description: Whether this collection drained the host, and may now resume it.
  returned: at V(verify)
  type: bool
drained:
  description: Whether this collection drained the host.
  returned: at V(fail) and V(withdraw)
  type: bool
unfinished:
  description: Whether this run or an earlier one left the host half changed.
  returned: at V(fail) and V(withdraw)
  type: bool
reboot:
  description: Whether to reboot now.
  returned: at V(before_reboot)
  type: bool
reboot_timeout:
  description: Seconds to wait for the host to come back.
  returned: at V(before_reboot)
  type: int
taken:
  description: The steps that all modules have taken since V(begin).
  returned: at V(finish), V(fail) and V(withdraw)
  type: list
  elements: dict
disturbed:
  description: Whether any of those changed more than the collection's own files.
  returned: at V(fail) and V(withdraw)
  type: bool
steps:
  description: What was done or, in check mode, would be.
  returned: always
  type: list
  elements: dict
  contains:
    resource: {description: The kind of thing that changes., type: str}
    target: {description: The GPU or other thing that changes., type: str}
    summary: {description: The step in words., type: str}
    interrupts: {description: "What must be idle: V(nothing), one V(device), or the V(host).", type: str}
reboot_required:
  description: Whether a wanted change waits for a reboot.
  returned: always
  type: bool
provisional:
  description: In check mode, whether the plan rests on the catalogue because the GPU could not answer.
  returned: always
  type: bool
status:
  description: V(changed) or V(reboot_required), and on failure V(refused), V(deferred) or V(failed).
  returned: at V(verify), and on failure
  type: str
"""

from ..module_utils._ansible import Options, run_module
from ..module_utils._change import engine as change
from ..module_utils._change.model import REQUEST_OPTIONS
from ..module_utils._change.survey import request_for
from ..module_utils._host.session import Session

_OPENING = {"begin": change.begin, "wait": change.wait}
_STOPPING = ("fail", "withdraw")
_LATER = {
    "before_reboot": change.before_reboot,
    "after_reboot": change.after_reboot,
    "verify": change.verify,
    "finish": change.finish,
}


def advance(session: Session, options: Options) -> dict[str, object]:
    stage = options["stage"]
    if stage in _STOPPING:
        return change.stop(session, options["run"], failed=stage == "fail")
    if stage != "begin":
        change.require_run(session, options["run"])
    request = request_for(session.machine, options)
    if stage in _OPENING:
        return _OPENING[stage](session, request, options["runtime_contents"] or {})
    return _LATER[stage](session, request)


def main() -> None:
    run_module(
        {
            **REQUEST_OPTIONS,
            "stage": {"type": "str", "required": True, "choices": [*_OPENING, *_LATER, *_STOPPING]},
            "run": {"type": "str"},
            "runtime_contents": {"type": "dict", "no_log": True},
        },
        advance,
    )


if __name__ == "__main__":
    main()
