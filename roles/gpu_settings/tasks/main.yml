---
- name: Apply the GPU settings
  gpufleet.nvidia._role:
    role: gpu_settings
  timeout: 0
  register: gpu_settings_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_settings_result.draining is defined
