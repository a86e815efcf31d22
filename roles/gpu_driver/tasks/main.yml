---
- name: Install and pin the driver
  gpufleet.nvidia._role:
    role: gpu_driver
  timeout: 0
  register: gpu_driver_result
