#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: mig
short_description: Set the MIG mode and instances of NVIDIA GPUs
description:
  - Solves the placement before it touches anything. It keeps every busy instance, and destroys the fewest idle ones.
  - A layout that cannot fit is refused, and one that a busy instance is in the way of is deferred. Nothing is changed.
  - If a write fails midway, every GPU gets its previous layout back.
  - Instances do not survive a reboot. M(gpufleet.nvidia.boot_restore) brings them back.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.interrupts
  - gpufleet.nvidia._common.consent
  - gpufleet.nvidia._common.layout
options:
  layout:
    required: true
  stage_only:
    description: Make only the changes of mode that may need a reboot (on the A100 and A30), ahead of that reboot.
    type: raw
    default: false
  ignore_gpu_operator:
    description: Go on although the Kubernetes GPU Operator runs on the host. Turn its MIG manager off first.
    type: raw
    default: false
"""

EXAMPLES = r"""
- name: Split four GPUs, and keep the others whole
  gpufleet.nvidia.mig:
    layout:
      - gpus: [0, 1]
        profiles: {3g.40gb: 1, 2g.20gb: 1, 1g.10gb: 2}
      - gpus: 2-3
        profiles: {1g: max}
      - gpus: all
        enabled: false

- name: Put a 3g at a given position, and fill the rest
  gpufleet.nvidia.mig:
    layout:
      - gpus: 0
        instances:
          - {profile: 3g, start: 0}
        profiles: {1g: max}
    stop_services: [nvidia-dcgm]
"""

RETURN = r"""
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import (
    CONSENT_OPTIONS,
    INTERRUPT_OPTIONS,
    Options,
    run_module,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import parse_consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.values import switch
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.alone import MigAlone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.model import parse_layout


def converge(session: Session, options: Options) -> None:
    mig = MigAlone(
        parse_layout(options["layout"]),
        parse_consent(options),
        stage_only=bool(switch(options["stage_only"], "stage_only")),
        ignore_gpu_operator=bool(switch(options["ignore_gpu_operator"], "ignore_gpu_operator")),
    )
    apply_alone(session, options, mig)


def main() -> None:
    run_module(
        {
            **CONSENT_OPTIONS,
            **INTERRUPT_OPTIONS,
            "layout": {"type": "raw", "required": True},
            "stage_only": {"type": "raw", "default": False},
            "ignore_gpu_operator": {"type": "raw", "default": False},
        },
        converge,
    )


if __name__ == "__main__":
    main()
