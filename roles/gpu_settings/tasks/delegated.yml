---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_settings
    delegated: true
    earlier: "{{ gpu_settings_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_settings_result.delegate }}"
  register: gpu_settings_result

- name: Apply the GPU settings, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_settings
    earlier: "{{ gpu_settings_result.draining }}"
  timeout: 0
  register: gpu_settings_result
