#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: drain
short_description: Take one stage of draining or resuming a host
description:
  - Use the C(gpu_drain) role, which runs these stages in order, each on the right machine.
  - V(recall), V(record) and V(forget) run on the host, and keep C(/var/lib/gpufleet/drain.json). The others run
    wherever the scheduler's programs are.
  - No stage ends a job, and none resumes a node that somebody else has drained.
author: gpufleet.nvidia contributors (!UNKNOWN)
options:
  stage:
    description: The stage to take. Start with V(recall), and go on with RV(progress.next) until it is null.
    type: str
    required: true
    choices:
      recall: Reads the host's record and name. For a resume, it also reads its claims and checks its health.
      inspect: Finds the node, and whether it is drained and by whom.
      record: Notes on the host that we are about to drain it.
      drain: Keeps new jobs off the node.
      wait: Waits for the node's jobs, for 15 seconds at most. Repeat it while RV(progress.waiting_for) has items.
      evict: Evicts the pods that may be evicted. Repeat it in the same way.
      resume: Waits for the node's agent in the same way, and then ends the drain if it is still ours.
      forget: Removes the host's record.
  state:
    description: What the stages are to arrive at. V(recall) reads it.
    type: str
    choices: [drained, resumed]
    default: drained
  drain:
    description: The variables of the C(gpu_drain) role without their prefix, such as C(method).
    type: dict
    default: {}
  inventory_name:
    description: The host's name in the inventory, which may be the node's. V(recall) reads it.
    type: str
    default: ""
  busy_timeout:
    description: Seconds from V(inspect) after which a node that still has jobs is deferred. Unset means 3600.
    type: raw
  health_ignore:
    description: The health checks whose failure is not to keep the host from being resumed.
    type: raw
  progress:
    description: The RV(progress) of the stage before.
    type: dict
    default: {}
attributes:
  check_mode:
    description: Asks the scheduler and returns the steps, without changing or waiting for anything.
    support: full
  diff_mode:
    description: Shows what changes.
    support: none
requirements:
  - Python 3.9 or later
notes:
  - The stages that run on the host need root, except in check mode.
"""

EXAMPLES = r"""
- name: See whether an earlier run left the host drained
  gpufleet.nvidia.drain:
    stage: recall
    state: resumed
    drain:
      method: slurm
  register: recalled
"""

RETURN = r"""
node:
  description: The scheduler's name for the host, once it is known.
  returned: always
  type: str
drained_by:
  description: V(us) or V(others) for a node that was seen to be drained, and otherwise null.
  returned: always
  type: str
steps:
  description: What this stage and the earlier ones did or, in check mode, would do.
  returned: always
  type: list
  elements: dict
  contains:
    resource: {description: Always V(drain)., type: str}
    target: {description: The node., type: str}
    summary: {description: The step in words., type: str}
    interrupts: {description: Always V(nothing)., type: str}
progress:
  description: For the next stage. The keys that are not listed here are private.
  returned: always
  type: dict
  contains:
    next: {description: "The next stage, or null after the last.", type: str}
    waiting_for: {description: What is still on the node., type: list, elements: str}
    polls: {description: The most times that V(wait) or V(evict) needs repeating., type: int}
status:
  description: V(refused), V(deferred) or V(failed).
  returned: on failure
  type: str
"""
