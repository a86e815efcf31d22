---
xe9680:
  hosts:
    xe9680-01:
      gpusim_model: xe9680-h100,driver=525.60.13
      gpusim_boot: true
      gpu_allow_reboot: true
