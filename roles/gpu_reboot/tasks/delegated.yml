---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_reboot
    delegated: true
    earlier: "{{ gpu_reboot_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_reboot_result.delegate }}"
  register: gpu_reboot_result

- name: Reboot, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_reboot
    earlier: "{{ gpu_reboot_result.draining }}"
  timeout: 0
  register: gpu_reboot_result
