---
- name: Install the toolkit, configure the runtimes and write the CDI specification
  gpufleet.nvidia._role:
    role: gpu_containers
    defaults: {containers_enabled: true}
  timeout: 0
  register: gpu_containers_result

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: delegated.yml
  when: gpu_containers_result.draining is defined

- name: Refresh at every boot
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_boot_restore
