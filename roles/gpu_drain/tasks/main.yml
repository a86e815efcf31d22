---
- name: Drain or resume the host
  gpufleet.nvidia._role:
    role: gpu_drain
  timeout: 0
  register: gpu_drain_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_drain_result.draining is defined
