---
all:
  hosts:
    hopper: {gpusim_model: xe9680-h100}
    ampere: {gpusim_model: generic}
    turing: {gpusim_model: aws-g4dn}
    no-gpu: {gpusim_model: cpu-only}
  vars:
    gpu_backend: nvml
    gpu_driver_version: "580.178.04"
    gpu_ecc_enabled: false
    gpu_ecc_gpus: model:T4
    gpu_mig_layout:
      - gpus: model:H100
        profiles: {3g.40gb: 1, 2g.20gb: 1, 1g.10gb: 2}
      - gpus: model:A100
        profiles: {1g: max}
