---
- name: Set the MIG layout
  gpufleet.nvidia._role:
    role: gpu_mig
  timeout: 0
  register: gpu_mig_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_mig_result.draining is defined
