#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: plan_info
short_description: Plan all that a GPU host needs, in one execution
description:
  - Reads the whole host and says what would change, what that would interrupt, and what stands in the way.
  - It works on a host with no driver yet. The plan then rests on a catalogue of GPU models, and is provisional.
  - A request that is malformed or cannot be met does not fail the task. Look at RV(status).
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.reads
  - gpufleet.nvidia._common.request
"""

EXAMPLES = r"""
- name: Plan a driver and a layout
  gpufleet.nvidia.plan_info:
    driver:
      version: "580.178.04"
    mig_layout:
      - profiles: {1g: max}
    allow_reboot: true
  register: plan
"""

RETURN = r"""
status:
  description:
    - V(ok), V(would_change), V(reboot_required), V(held), V(deferred), V(refused), V(failed) or V(skipped) (no GPU).
  returned: success
  type: str
msg:
  description: Why, where the status needs a reason.
  returned: success
  type: str
claims:
  description: Why the host is out of service. Each has C(kind), C(owner), C(reason) and C(since).
  returned: unless the request is malformed
  type: list
  elements: dict
sick:
  description: Whether the host is on record as unfit, and no operator has held it.
  returned: unless the request is malformed
  type: bool
gpus_missing:
  description: True, for a host that is refused because it should have GPUs and has none.
  returned: for such a host
  type: bool
steps:
  description: The steps in their order, each with C(resource), C(target), C(summary) and C(interrupts).
  returned: success
  type: list
  elements: dict
differences:
  description: Each C(target) that would change, C(before) and C(after).
  returned: success
  type: list
  elements: dict
reboot_required:
  description: Whether the wanted state needs a reboot.
  returned: success
  type: bool
provisional:
  description: Whether part of the plan could not be checked on the device yet.
  returned: success
  type: bool
rollout:
  description:
    - V(early) if a step interrupts the host, V(queued) if there are only lesser ones, and otherwise V(none).
    - A host that an earlier run failed on is V(first) or, if it cannot go on, V(blocks) the rollout.
  returned: success
  type: str
host:
  description: A summary of the driver and the GPUs, for reports.
  returned: unless the request is malformed
  type: dict
in_effect:
  description: The values that decide how the run goes, defaults included, such as C(batch_size) and C(platform).
  returned: unless the request is malformed
  type: dict
"""
