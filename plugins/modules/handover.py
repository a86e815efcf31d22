#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: handover
short_description: Hand NVIDIA GPUs to services, containers and Slurm
description:
  - Writes environment files, a CDI specification and Slurm's C(gres.conf) from the live devices, MIG included. Installs
    the NVIDIA Container Toolkit, and adds it to a container runtime.
  - The host remembers which files it has, and every call brings all of them up to date. So do M(gpufleet.nvidia.mig)
    and the unit of M(gpufleet.nvidia.boot_restore).
  - It never restarts Slurm.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.interrupts
options:
  environment_enabled:
    description: Keep a file for each usable device, and C(all.env), in C(/etc/gpufleet/env). False removes them.
    type: raw
  containers_enabled:
    description:
      - Install the toolkit, configure the runtimes, and keep the CDI specification as M(gpufleet.nvidia.cdi) does.
      - False stops keeping the specification, and uninstalls nothing.
    type: raw
  containers_runtimes:
    description:
      - Any of V(docker), V(containerd) and V(podman). They must be installed. Implies O(containers_enabled).
      - Unset means Docker if it is installed, and otherwise containerd if that is. podman needs only CDI.
    type: raw
  containers_toolkit_version:
    description:
      - Such as V(1.20.1), which may be a downgrade. Implies O(containers_enabled).
      - Unset keeps the installed version, or installs the newest.
    type: str
  containers_remove_stale_cdi:
    description: Remove stale copies of the CDI specification. Otherwise they are warned of.
    type: raw
  slurm_enabled:
    description: Keep a block in C(gres.conf) that describes the devices. False removes the block.
    type: raw
  slurm_gres_conf:
    description: The file, which no other node may share. At first C(/etc/slurm/gres.conf). Implies O(slurm_enabled).
    type: str
  slurm_types:
    description: New names for types such as V(h100) and V(h100_3g.40gb). Implies O(slurm_enabled).
    type: raw
  allow_reload:
    description:
      - Allows systemd to be reloaded, as the toolkit's packages do, and a runtime to be restarted, while containers
        that this could disturb are running.
      - A restart that would kill a GPU job is deferred all the same.
    type: raw
    default: false
  repository_url:
    description: As for M(gpufleet.nvidia.driver). Used if no repository of the host offers the toolkit.
    type: str
  repository_key_url:
    description: As for M(gpufleet.nvidia.driver).
    type: str
  repository_key_fingerprint:
    description: As for M(gpufleet.nvidia.driver).
    type: str
  proxy:
    description: As for M(gpufleet.nvidia.driver).
    type: str
  lock_timeout:
    description: As for M(gpufleet.nvidia.driver).
    type: int
"""

EXAMPLES = r"""
- name: Serve Docker and systemd services
  gpufleet.nvidia.handover:
    environment_enabled: true
    containers_runtimes: [docker]

- name: Describe the devices to Slurm
  gpufleet.nvidia.handover:
    slurm_types: {h100_3g.40gb: half}
  register: slurm

- name: Bring whatever the host has up to date
  gpufleet.nvidia.handover:
"""

RETURN = r"""
environment_files:
  description: The file of each device, with C(name), C(path), C(uuid), C(gpu) and C(profile).
  returned: when the host keeps them, and the driver answers
  type: list
  elements: dict
cdi:
  description: The CDI specification.
  returned: when the host keeps one, and the driver answers
  type: dict
  contains:
    path: {description: Its file., type: str}
    devices: {description: "The usable devices, as names for C(--device).", type: list, elements: str}
    stale: {description: "Other copies that are stale, each with C(path) and C(reason).", type: list, elements: dict}
gres:
  description: The node's C(Gres=) value for C(slurm.conf).
  returned: when the host keeps gres.conf, and the driver answers
  type: str
  sample: gpu:h100:7,gpu:h100_3g.40gb:2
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

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import (
    CONSENT_OPTIONS,
    INTERRUPT_OPTIONS,
    Options,
    run_module,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import parse_consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import ArgumentSpec
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import DRIVER_OPTIONS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.alone import (
    ContainersAlone,
    DeviceFilesAlone,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.wanted import (
    REPOSITORY_OPTIONS,
    WantedHandover,
    parse_handover,
)

OPTIONS: ArgumentSpec = {
    "environment_enabled": {"type": "raw"},
    "containers_enabled": {"type": "raw"},
    "containers_runtimes": {"type": "raw"},
    "containers_toolkit_version": {"type": "str"},
    "containers_remove_stale_cdi": {"type": "raw"},
    "slurm_enabled": {"type": "raw"},
    "slurm_gres_conf": {"type": "str"},
    "slurm_types": {"type": "raw"},
    "allow_reload": CONSENT_OPTIONS["allow_reload"],
    **INTERRUPT_OPTIONS,
    **{name: DRIVER_OPTIONS[name] for name in REPOSITORY_OPTIONS},
}


def converge(session: Session, options: Options) -> None:
    wanted = parse_handover(options) or WantedHandover()
    apply_alone(session, options, ContainersAlone(wanted, parse_consent(options)), DeviceFilesAlone(wanted))


def main() -> None:
    run_module(OPTIONS, converge)


if __name__ == "__main__":
    main()
