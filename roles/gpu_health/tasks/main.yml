---
- name: Check the GPUs' health
  gpufleet.nvidia._role:
    role: gpu_health
  timeout: 0
  register: gpu_health_result
  failed_when: not gpu_health_result.healthy | default(false)
