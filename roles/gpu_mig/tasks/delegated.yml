---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_mig
    delegated: true
    earlier: "{{ gpu_mig_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_mig_result.delegate }}"
  register: gpu_mig_result

- name: Set the MIG layout, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_mig
    earlier: "{{ gpu_mig_result.draining }}"
  timeout: 0
  register: gpu_mig_result
