#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: settings
short_description: Set persistence mode, power limit, clocks and compute mode of NVIDIA GPUs
description:
  - Checks every value against the device's limits first. If a write fails, the earlier values are put back.
  - The driver forgets these at a reboot. M(gpufleet.nvidia.boot_restore) brings them back.
  - No driver can read locked clocks back, so the module remembers what it locked in this boot. It does not notice when
    something else changes them.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.interrupts
  - gpufleet.nvidia._common.settings
options:
  settings:
    required: true
"""

EXAMPLES = r"""
- name: Cap two GPUs, and keep the driver loaded on all
  gpufleet.nvidia.settings:
    settings:
      - gpus: 0-1
        power_limit: 500
        locked_clocks: {min: 1200, max: 1755}
      - gpus: all
        persistence_mode: true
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import INTERRUPT_OPTIONS, Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.settings.alone import SettingsAlone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.settings.model import parse_settings


def converge(session: Session, options: Options) -> None:
    apply_alone(session, options, SettingsAlone(parse_settings(options["settings"])))


def main() -> None:
    run_module({**INTERRUPT_OPTIONS, "settings": {"type": "raw", "required": True}}, converge)


if __name__ == "__main__":
    main()
