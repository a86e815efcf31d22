---
all:
  vars:
    gpusim_boot: true
    gpu_driver_version: "580.178.04"
    gpu_allow_reboot: true
    gpu_batch_size: 3
    gpu_drain_method: slurm
    gpu_busy_timeout: 300
    gpu_rollback_on_failure: true
slurm_controller:
  hosts:
    head:
      gpusim_model: cpu-only,with=slurmd+slurmctld+munge
slurm_nodes:
  hosts:
    gpu[1:4]:
      gpusim_model: aws-g4dn,driver=580.105.08,with=slurmd+slurmctld+munge
