---
- name: Record the MIG layout and settings for boot
  gpufleet.nvidia._role:
    role: gpu_boot_restore
  timeout: 0
  register: gpu_boot_restore_result
