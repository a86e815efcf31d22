#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: gpu_facts
short_description: Gather facts about NVIDIA GPUs and their driver
description:
  - Sets C(ansible_facts.nvidia).
  - A missing or broken driver or GPU is reported in the facts, and does not fail the task.
  - What is unknown or unsupported is V(null), and each GPU's C(unavailable) says why.
  - Works without root, though the driver then hides some of MIG.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._common
  - gpufleet.nvidia._common.expects
  - gpufleet.nvidia._common.reads
options:
  private_ip:
    description: The private address to report in place of the one that is detected.
    type: str
"""

EXAMPLES = r"""
- name: Gather GPU facts
  gpufleet.nvidia.gpu_facts:

- name: Show what CUDA can use
  ansible.builtin.debug:
    msg: "{{ ansible_facts.nvidia.devices | map(attribute='uuid') }}"
"""

RETURN = r"""
ansible_facts:
  description: The facts.
  returned: success
  type: complex
  contains:
    nvidia:
      description: All that is known of the host's GPUs.
      type: complex
      contains:
        backend:
          description: V(nvml) or V(nvidia-smi), or V(null) if the driver did not answer.
          type: str
        platform:
          description:
            - C(name) (V(lambda), V(aws), V(xe9680) or V(generic)), C(instance_type), C(private_ip), C(image) and
              C(cloud_init).
            - C(private_ip) is the private address of the default route's interface, or else of another that is not a
              container's bridge.
            - What such a host should have is in C(expected_model), C(expected_gpus), C(expected_nvswitches) and
              C(minimum_driver). C(shortfall) says what it lacks, and C(unsupported) why it cannot be managed.
          type: dict
        driver:
          description:
            - C(status) is V(ok), V(absent), V(not_loaded), V(starting), V(mismatch), V(unreadable) or
              V(unresponsive), and C(error) explains it.
            - Versions C(loaded), C(on_disk), C(library), C(pinned) and C(cuda), with C(kernel_module) and C(source).
          type: dict
        fabric:
          description: C(nvswitches), C(required), C(manager_version), C(manager_active), C(needs_reset), C(ready) and
            C(problem).
          type: dict
        reboot_required:
          description: Whether a driver, an ECC mode or a MIG mode waits for a reboot.
          type: bool
        gpus:
          description:
            - Every NVIDIA GPU in PCI order. One that the driver does not answer for has an C(error).
            - C(index), C(minor), C(uuid), C(pci_address), C(device_id), C(subsystem_id), C(name),
              C(compute_capability), C(memory_mib), C(passthrough), C(fabric_state), C(busy), C(processes),
              C(settings), C(limits) and C(unavailable).
            - C(set_aside) says what a GPU is if it is not for the host's own work, such as one kept for a guest.
            - C(holders) has the C(pid) and C(name) of work that makes the GPU busy and is not among its C(processes).
            - C(ecc) and C(mig) have C(current) and C(pending), and C(mig) has C(profiles) and C(instances) too.
          type: list
          elements: dict
        devices:
          description:
            - What CUDA can use, which is whole GPUs and MIG devices.
            - C(uuid), C(gpu) (the index), C(memory_mib) and C(cdi_name), and for MIG devices C(profile), C(mig_index),
              C(gpu_instance_id) and C(compute_instance_id).
          type: list
          elements: dict
"""

from ansible_collections.gpufleet.nvidia.plugins.module_utils._ansible import Options, run_module
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.facts import describe_host
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.platforms import as_declared
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.presence import why_gpus_are_missing
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.session import Session
from ansible_collections.gpufleet.nvidia.plugins.module_utils._resources.driver.plan.fabric import fabric_problem
from ansible_collections.gpufleet.nvidia.plugins.module_utils._variables import value_of


def gather(session: Session, options: Options) -> dict[str, object]:
    private_ip = value_of(options, "private_ip")
    host = as_declared(session.observe(), None, None, private_ip)
    if missing := why_gpus_are_missing(host):
        session.warnings.append(missing)
    if empty := [gpu.label for gpu in host.gpus if gpu.mig.current and not gpu.mig_devices]:
        session.warnings.append(f"MIG is on with no instances, so CUDA cannot use {', '.join(empty)}.")
    return {"ansible_facts": {"nvidia": describe_host(host, fabric_problem(host))}}


def main() -> None:
    run_module({"private_ip": {"type": "str"}}, gather, changes_host=False, needs_gpus=False)


if __name__ == "__main__":
    main()
