---
- name: Reboot, if a change waits for it and no GPU is busy
  gpufleet.nvidia._role:
    role: gpu_reboot
  timeout: 0
  register: gpu_reboot_result
