#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: driver
short_description: Install, change and pin the NVIDIA driver
description:
  - Installs one version of the whole package set, with Fabric Manager where there are NVSwitches, and pins it against
    every repository. The container toolkit and the rest of the system still update.
  - Every change is one transaction, which is simulated first. A version that is not on offer for the whole set is
    refused, and another is never installed in its place.
  - If the new module does not build or load, the previous driver is put back.
  - A first install loads the module. Replacing a loaded one needs an idle host, and O(allow_reload) or O(allow_reboot).
  - A driver from a C(.run) installer, the host's image or the Kubernetes GPU Operator is reported and left alone.
  - Works with apt on Ubuntu and Debian, and with dnf on RHEL, Rocky Linux and Amazon Linux.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.changes
  - gpufleet.nvidia._common.interrupts
  - gpufleet.nvidia._common.consent
options:
  version:
    description:
      - An exact version such as V(580.178.04), a branch such as V(580), or V(installed) to freeze what is there.
      - A branch installs its newest version, and keeps any version of it that is installed.
      - Quote a version with one dot, which YAML would read as a number.
      - If unset, the packages are left alone.
    type: raw
  state:
    description:
      - V(absent) removes the driver's packages, the pin and the module options. Repositories stay.
      - V(present) is implied by O(version). Without one, it only insists that some driver is installed.
    type: str
    choices: [present, absent]
  allow_downgrade:
    description: Allows a version that is lower than the installed one. If unset, that is refused.
    type: raw
  source:
    description:
      - Whose packages to use. V(ubuntu) means the C(-server) packages, and V(debian) those in non-free.
      - If unset, a host keeps the source of its driver. One without a driver uses Lambda's repository if it has it,
        and otherwise NVIDIA's, which is added if it is missing.
    type: str
    choices: [nvidia, ubuntu, lambda, debian]
  kernel_module:
    description:
      - If unset, the GPUs decide where only one kind works. Otherwise a host keeps the kind that it has, and a new
        one gets V(open) from branch 560 on.
    type: str
    choices: [open, proprietary]
  module_options:
    description:
      - A mapping of parameters of the C(nvidia) module to their values. Another NVIDIA module's name goes in front,
        as in C(nvidia_drm.modeset).
      - They take effect at a reload or a reboot. An empty mapping removes those that were set before.
    type: raw
  repository_url:
    description:
      - A mirror of NVIDIA's repository, which is added if the host lacks it. It may hold a user name and password.
      - Either the folder with the packages, or one that ends in C(/repos), to which the distribution and the
        architecture are added.
    type: str
  repository_key_url:
    description: The mirror's signing key, if it is not beside the packages under one of NVIDIA's file names.
    type: str
  repository_key_fingerprint:
    description: The fingerprint that the repository's key must have. If unset, it must be one of NVIDIA's keys.
    type: str
  proxy:
    description: An HTTP proxy for this task's downloads. It is not stored on the host.
    type: str
  lock_timeout:
    description: Seconds to wait for another package manager to finish. If unset, 600.
    type: int
  fabric_timeout:
    description: Seconds to wait for the NVLink fabric to be ready. If unset, 300.
    type: int
"""

EXAMPLES = r"""
- name: Install and pin one version, without a reboot if the host is idle
  gpufleet.nvidia.driver:
    version: "580.178.04"
    allow_reload: true

- name: Freeze the driver that the image came with
  gpufleet.nvidia.driver:
    version: installed

- name: Take a branch from a private mirror, and open the performance counters to all users
  gpufleet.nvidia.driver:
    version: "580"
    repository_url: https://mirror.example.com/compute/cuda/repos
    module_options:
      NVreg_RestrictProfilingToAdminUsers: 0
    allow_reboot: true
  register: driver

- name: Reboot if the driver needs it
  ansible.builtin.reboot:
  when: driver.reboot_required
"""

RETURN = r"""
driver:
  description: The driver as the host reports it afterwards.
  returned: unless an option is malformed
  type: dict
  contains:
    status: {description: "V(ok), V(absent), V(not_loaded), V(starting), V(mismatch) or V(unresponsive).", type: str}
    loaded: {description: The version of the loaded module., type: str}
    on_disk: {description: The version of the module that the running kernel would load., type: str}
    library: {description: The version of the NVML library., type: str}
    cuda: {description: The newest CUDA version that the driver supports., type: str}
    kernel_module: {description: V(open) or V(proprietary)., type: str}
    source: {description: "A value of O(source), V(runfile), V(gpu-operator) or V(unpackaged).", type: str}
    pinned: {description: The version that the packages are pinned at., type: str}
    error: {description: "What is wrong, unless the status is V(ok).", type: str}
steps:
  description: What was done or, in check mode, would be.
  returned: always
  type: list
  elements: dict
  contains:
    resource: {description: The kind of thing that changes., type: str}
    target: {description: The packages or other thing that changes., type: str}
    summary: {description: The step in words., type: str}
    interrupts: {description: "What must be idle: V(nothing), one V(device), or the V(host).", type: str}
reboot_required:
  description: Whether a wanted change waits for a reboot.
  returned: always
  type: bool
provisional:
  description: In check mode, whether the transaction could not be simulated yet.
  returned: always
  type: bool
status:
  description: V(refused) or V(deferred) if nothing was changed, and otherwise V(failed).
  returned: failure
  type: str
"""

from dataclasses import asdict

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import (
    CONSENT_OPTIONS,
    INTERRUPT_OPTIONS,
    Options,
    run_module,
)
from ansible_collections.gpufleet.nvidia.plugins.module_utils._engine.alone import apply_alone, stack_parts
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.consent import parse_consent
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.alone import DriverAlone
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.model.wanted import (
    DRIVER_OPTIONS,
    parse_driver,
)


def converge(session: Session, options: Options) -> None:
    wanted, consent = parse_driver(options), parse_consent(options)
    if wanted:
        followers = [] if wanted.absent else stack_parts(options, "driver")
        apply_alone(session, options, DriverAlone(wanted, consent), *followers)
    else:
        session.results["driver"] = asdict(session.observe().driver)


def main() -> None:
    run_module({**DRIVER_OPTIONS, **CONSENT_OPTIONS, **INTERRUPT_OPTIONS}, converge)


if __name__ == "__main__":
    main()
