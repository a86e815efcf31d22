---
all:
  vars:
    gpusim_boot: true
    gpu_driver_version: "580.105.08"
    gpu_drain_method: slurm
    gpu_batch_size: 2
    gpu_busy_timeout: 300
    gpu_monitor_enabled: true
    slurm_settings: [HealthCheckProgram=/usr/local/sbin/gpufleet-slurm-health, HealthCheckInterval=15]
slurm_controller:
  hosts:
    head:
      gpusim_model: cpu-only,with=slurmd+slurmctld+munge
slurm_nodes:
  hosts:
    gpu[1:2]:
      gpusim_model: generic,driver=580.105.08,with=slurmd+slurmctld+munge
