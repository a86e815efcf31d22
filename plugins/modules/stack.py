#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: stack
short_description: Install what NVIDIA GPU jobs need above the driver
description:
  - Installs and pins the CUDA toolkit, NCCL and DCGM that suit the installed driver and the GPUs. It never changes the
    driver, and refuses what would not run on it.
  - Packages are added under running jobs. They are replaced, and C(/usr/local/cuda) is moved, only on an idle host.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.interrupts
options:
  cuda_version:
    description:
      - The toolkit, such as V(13.0), for C(/usr/local/cuda) and the login path. Other toolkits stay.
      - False removes the pin and the login path, and uninstalls nothing.
    type: raw
  nccl_version:
    description:
      - Such as V(2.28.3) or V(2.28), in the build for the toolkit.
      - False removes the pin, and uninstalls nothing.
    type: raw
  dcgm_enabled:
    description:
      - Install DCGM with the plugins that the driver and the GPUs need, and run its service.
      - False stops a DCGM that the collection has set up, removes its pin, and uninstalls nothing.
    type: raw
  dcgm_version:
    description:
      - Such as V(4.6.1) or V(4.6). Implies O(dcgm_enabled).
      - Unset keeps the installed version while it can serve the driver, and otherwise installs the newest.
    type: raw
  rdma_enabled:
    description:
      - Install the distribution's RDMA libraries and tools, unless DOCA, OFED or EFA is there. Lift the limit on locked
        memory for logins and for new jobs, and load C(nvidia-peermem) where DMA-BUF does not serve.
      - False removes the collection's files, and uninstalls nothing.
    type: raw
  allow_reload:
    description: Allows systemd to be reloaded, as some packages do, while containers that have GPUs are running.
    type: raw
    default: false
  repository_url:
    description: As for M(gpufleet.nvidia.driver). Used if no repository of the host offers the packages.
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
- name: Install CUDA 13.0 with its NCCL, and run DCGM
  gpufleet.nvidia.stack:
    cuda_version: "13.0"
    nccl_version: "2.28.3"
    dcgm_enabled: true
"""

RETURN = r"""
steps:
  description: What was done or, in check mode, would be, as for M(gpufleet.nvidia.mig).
  returned: always
  type: list
  elements: dict
reboot_required:
  description: Whether a part of the change takes effect only at a reboot.
  returned: always
  type: bool
provisional:
  description: In check mode, whether the package manager could not simulate the change.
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
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone, stack_parts
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._module import ArgumentSpec
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import DRIVER_OPTIONS
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.workloads.model.wanted import (
    REPOSITORY_OPTIONS,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import GROUPS

OPTIONS: ArgumentSpec = {
    **{row.name: {"type": "raw"} for row in GROUPS["stack"]},
    "allow_reload": CONSENT_OPTIONS["allow_reload"],
    **INTERRUPT_OPTIONS,
    **{name: DRIVER_OPTIONS[name] for name in REPOSITORY_OPTIONS},
}


def converge(session: Session, options: Options) -> None:
    parts = stack_parts(options, "stack")
    if session.observe().gpus:
        apply_alone(session, options, *parts)
    else:
        session.warnings.append("The host has no NVIDIA GPU, so it is left alone.")


def main() -> None:
    run_module(OPTIONS, converge)


if __name__ == "__main__":
    main()
