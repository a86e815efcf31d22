---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_stack
    delegated: true
    earlier: "{{ gpu_stack_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_stack_result.delegate }}"
  register: gpu_stack_result

- name: Install and pin them, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_stack
    earlier: "{{ gpu_stack_result.draining }}"
  timeout: 0
  register: gpu_stack_result
