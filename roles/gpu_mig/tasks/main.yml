---
- name: Set the MIG layout
  gpufleet.nvidia._role:
    role: gpu_mig
  register: gpu_mig_result
