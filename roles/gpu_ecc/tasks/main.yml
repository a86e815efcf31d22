---
- name: Stage the ECC mode
  gpufleet.nvidia._role:
    role: gpu_ecc
  timeout: 0
  register: gpu_ecc_result
