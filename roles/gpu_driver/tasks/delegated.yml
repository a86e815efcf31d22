---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_driver
    delegated: true
    earlier: "{{ gpu_driver_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_driver_result.delegate }}"
  register: gpu_driver_result

- name: Install and pin the driver, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_driver
    earlier: "{{ gpu_driver_result.draining }}"
  timeout: 0
  register: gpu_driver_result
