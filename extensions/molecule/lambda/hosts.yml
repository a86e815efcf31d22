---
lambda:
  hosts:
    lambda-01:
      gpusim_model: lambda-h100-pcie,driver=570.148.08
      gpusim_boot: true
      gpu_backend: nvidia-smi
