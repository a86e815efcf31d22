#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: cdi
short_description: Keep the CDI specification equal to the live NVIDIA devices
description:
  - Has C(nvidia-ctk) generate C(/var/run/cdi/nvidia.yaml) when that file lacks a device, or names a device or a host
    file that is gone. The new specification is checked before it replaces the old one.
  - From then on M(gpufleet.nvidia.mig), C(gpu_setup) and the unit of M(gpufleet.nvidia.boot_restore) do the same.
  - Reports other copies in C(/etc/cdi) and C(/var/run/cdi) that are stale. It restarts nothing.
  - To name devices by UUID, the toolkit must be one that lists UUIDs in C(nvidia-ctk cdi list).
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
requirements:
  - The NVIDIA Container Toolkit
options:
  enabled:
    description: False stops keeping the specification current, and leaves the file.
    type: raw
    default: true
  remove_stale:
    description: Remove the stale copies.
    type: raw
    default: false
"""

EXAMPLES = r"""
- name: Keep the specification current, and clear away one that an old guide left in /etc/cdi
  gpufleet.nvidia.cdi:
    remove_stale: true
"""

RETURN = r"""
cdi:
  description: The CDI specification.
  returned: when the host keeps one, and the driver answers
  type: dict
  contains:
    path: {description: Its file., type: str}
    devices: {description: "The usable devices, as names for C(--device).", type: list, elements: str}
    stale: {description: "Other copies that are stale, each with C(path) and C(reason).", type: list, elements: dict}
steps:
  description: What was done or, in check mode, would be, as for M(gpufleet.nvidia.mig).
  returned: always
  type: list
  elements: dict
reboot_required:
  description: Always false.
  returned: always
  type: bool
provisional:
  description: In check mode, whether the plan waits for a driver to answer.
  returned: always
  type: bool
status:
  description: V(refused) or V(deferred) if the request was turned down, and otherwise V(failed).
  returned: failure
  type: str
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.values import switch
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.alone import DeviceFilesAlone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.wanted import (
    CDI,
    WantedHandover,
)


def converge(session: Session, options: Options) -> None:
    enabled, remove_stale = (switch(options[name], name) for name in ("enabled", "remove_stale"))
    files: dict[str, dict[str, object] | None] = {CDI: None if enabled is False else {}}
    apply_alone(session, options, DeviceFilesAlone(WantedHandover(files, remove_stale_cdi=bool(remove_stale)), [CDI]))


def main() -> None:
    run_module(
        {"enabled": {"type": "raw", "default": True}, "remove_stale": {"type": "raw", "default": False}}, converge
    )


if __name__ == "__main__":
    main()
