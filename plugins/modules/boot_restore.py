#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: boot_restore
short_description: Bring the MIG layout and GPU settings back at every boot
description:
  - Records the parts of O(layout) and O(settings) that the GPUs are seen to have, so run it after
    M(gpufleet.nvidia.mig) and M(gpufleet.nvidia.settings). What is recorded for other GPUs stays.
  - Installs C(gpufleet-restore.service), which applies the record without Ansible. It has a time limit, and neither
    the boot nor SSH waits for it.
  - It never reloads systemd, which can cut running containers off their GPUs.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.layout
  - gpufleet.nvidia._common.settings
  - gpufleet.nvidia._common.runtime
options:
  state:
    description: V(absent) removes the unit and the whole record, and leaves the GPUs as they are.
    type: str
    choices: [present, absent]
    default: present
"""

EXAMPLES = r"""
- name: Keep the layout across reboots
  gpufleet.nvidia.boot_restore:
    layout: "{{ gpu_mig_layout }}"

- name: Stop restoring anything
  gpufleet.nvidia.boot_restore:
    state: absent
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.core_copy import Runtime, unpacked
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.alone import BootAlone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.boot.apply import remove_boot_restore
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.mig.model import parse_layout
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.settings.model import parse_settings


def converge(session: Session, options: Options) -> None:
    if options["state"] == "absent":
        remove_boot_restore(session)
        return
    layout, settings = parse_layout(options["layout"]), parse_settings(options["settings"])
    session.shipped = Runtime(options["runtime"] or {}, unpacked(options["runtime_contents"] or {}))
    apply_alone(session, options, BootAlone(layout, settings))


def main() -> None:
    run_module(
        {
            "state": {"type": "str", "choices": ["present", "absent"], "default": "present"},
            "layout": {"type": "raw"},
            "settings": {"type": "raw"},
            "runtime": {"type": "dict"},
            "runtime_contents": {"type": "dict", "no_log": True},
        },
        converge,
    )


if __name__ == "__main__":
    main()
