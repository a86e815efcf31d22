---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._role:
    role: gpu_containers
    delegated: true
    earlier: "{{ gpu_containers_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_containers_result.delegate }}"
  register: gpu_containers_result

- name: Install the toolkit and configure the runtimes, if the node is drained
  gpufleet.nvidia._role:
    role: gpu_containers
    defaults: {containers_enabled: true}
    earlier: "{{ gpu_containers_result.draining }}"
  timeout: 0
  register: gpu_containers_result
