---
- name: Write the environment files
  gpufleet.nvidia._role:
    role: gpu_environment
    defaults: {environment_enabled: true}
  timeout: 0
  register: gpu_environment_result

- name: Refresh at every boot
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_boot_restore
