---
- name: Ask the scheduler whether the node is drained
  gpufleet.nvidia._accept:
    step: "{{ gpufleet_step.step }}"
    delegated: true
    earlier: "{{ gpufleet_step.draining }}"
  timeout: 0
  delegate_to: "{{ gpufleet_step.delegate }}"
  register: gpufleet_step

- name: Load the GPUs, if the node is drained
  gpufleet.nvidia._accept:
    step: "{{ gpufleet_step.step }}"
    earlier: "{{ gpufleet_step.draining }}"
  timeout: 0
  when: gpufleet_step.draining is defined
