---
- name: Install and pin what jobs need above the driver
  gpufleet.nvidia._role:
    role: gpu_stack
  timeout: 0
  register: gpu_stack_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_stack_result.draining is defined
