---
- name: Write gres.conf
  gpufleet.nvidia._role:
    role: gpu_slurm
    defaults: {slurm_enabled: true}
  timeout: 0
  register: gpu_slurm_result

- name: Refresh at every boot
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_boot_restore
