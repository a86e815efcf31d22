---
- name: Install and pin the driver
  gpufleet.nvidia._role:
    role: gpu_driver
  register: gpu_driver_result
