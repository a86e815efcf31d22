---
- name: Install and pin the driver
  gpufleet.nvidia._role:
    role: gpu_driver
  timeout: 0
  register: gpu_driver_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_driver_result.draining is defined
