---
- name: Set the MIG layout
  gpufleet.nvidia._role:
    role: gpu_mig
  timeout: 0
  register: gpu_mig_result
