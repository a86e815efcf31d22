---
all:
  hosts:
    rocky-01:
      gpusim_model: xe9680-h100,os=rocky,driver=570.172.08
  vars:
    gpusim_boot: true
    gpu_driver_version: "580.105.08"
    gpu_allow_reboot: true
