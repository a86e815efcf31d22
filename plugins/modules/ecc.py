#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: ecc
short_description: Turn ECC on or off on NVIDIA GPUs
description:
  - Stages the ECC mode, which takes effect at the next reboot. The module never reboots, and disturbs no job.
  - A pending change to the other mode is cancelled. If one GPU refuses the change, the others are put back.
  - Turning ECC off gains about 6% of memory and 20% of bandwidth on GDDR cards such as the T4, and next to nothing on
    HBM cards such as the A100 and H100. Memory errors then go unnoticed, so it is no cure for them.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
options:
  enabled:
    description: True or false, or one of V(on), V(off), V(enabled) and V(disabled). A GPU without ECC counts as off.
    type: raw
    required: true
  gpus:
    description:
      - V(all), an index, a range such as V(0-3), a UUID or its unique prefix, a PCI address, V(model:H100), or a list
        of these.
    type: raw
    default: all
"""

EXAMPLES = r"""
- name: Turn ECC off on the T4s
  gpufleet.nvidia.ecc:
    enabled: false
    gpus: model:T4
  register: ecc
"""

RETURN = r"""
gpus:
  description: Each selected GPU's C(index), C(pci_address), C(current) and C(pending) mode, and C(error).
  returned: when the GPUs could be selected
  type: list
  elements: dict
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
  description: V(refused) or V(deferred) if nothing was changed, and otherwise V(failed).
  returned: failure
  type: str
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.selector import parse_selector
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.values import switch
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.ecc.alone import EccAlone


def converge(session: Session, options: Options) -> None:
    enabled, selector = (
        switch(options["enabled"], "enabled"),
        parse_selector("" if options["gpus"] is None else options["gpus"], "gpus"),
    )
    if enabled is not None:
        apply_alone(session, options, EccAlone(enabled, selector))


def main() -> None:
    run_module({"enabled": {"type": "raw", "required": True}, "gpus": {"type": "raw", "default": "all"}}, converge)


if __name__ == "__main__":
    main()
