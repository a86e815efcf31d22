---
aws:
  hosts:
    aws-01:
      gpusim_model: aws-g4dn,driver=none
      gpusim_boot: true
      gpu_allow_reboot: true
