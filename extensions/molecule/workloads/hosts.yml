---
all:
  hosts:
    node-01:
      gpusim_model: generic,gpus=h100-80gb-pcie*2,driver=570.172.08,with=slurmd+slurmctld+munge
  vars:
    gpusim_boot: true
    gpu_environment_enabled: true
    gpu_containers_enabled: true
    gpu_slurm_enabled: true
    gpu_mig_layout: [{gpus: 1, profiles: {3g.40gb: 2}}]
