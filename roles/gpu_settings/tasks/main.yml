---
- name: Apply the GPU settings
  gpufleet.nvidia._role:
    role: gpu_settings
  register: gpu_settings_result
