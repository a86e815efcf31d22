---
- name: Stage the ECC mode
  gpufleet.nvidia._role:
    role: gpu_ecc
  register: gpu_ecc_result
