---
- name: Apply the GPU settings
  gpufleet.nvidia._role:
    role: gpu_settings
  timeout: 0
  register: gpu_settings_result
