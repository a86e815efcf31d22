---
- name: Plan the host
  gpufleet.nvidia._role:
    role: gpu_plan
  timeout: 0
  register: gpu_plan_result
