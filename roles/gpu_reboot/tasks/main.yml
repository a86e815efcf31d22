---
- name: Reboot, if a change waits for it and no GPU is busy
  gpufleet.nvidia._role:
    role: gpu_reboot
  timeout: 0
  register: gpu_reboot_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_reboot_result.draining is defined
