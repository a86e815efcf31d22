---
- name: Talk to the scheduler
  gpufleet.nvidia._role:
    role: gpu_drain
    delegated: true
    earlier: "{{ gpu_drain_result.draining }}"
  timeout: 0
  delegate_to: "{{ gpu_drain_result.delegate }}"
  register: gpu_drain_result

- name: Keep the host's record of the drain
  gpufleet.nvidia._role:
    role: gpu_drain
    earlier: "{{ gpu_drain_result.draining }}"
  timeout: 0
  register: gpu_drain_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_drain_result.draining is defined
