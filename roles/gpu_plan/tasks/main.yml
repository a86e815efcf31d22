---
- name: Plan the host
  gpufleet.nvidia._role:
    role: gpu_plan
  register: gpu_plan_result
