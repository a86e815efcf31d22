---
xe9680:
  hosts:
    ubuntu-01:
      gpusim_model: xe9680-h100,driver=none
    rocky-01:
      gpusim_model: xe9680-h100,driver=none,os=rocky
  vars:
    gpusim_boot: true
    gpu_allow_reboot: true
    gpu_batch_size: 2
    # Not the newest, so that the upgrade has something to move.
    gpu_dcgm_version: "4.6"
    # DCGM's diagnostic takes whole GPUs only.
    gpu_override_mig_layout: [{gpus: all, enabled: false}]
