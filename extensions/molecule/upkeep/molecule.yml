---
# A live Slurm cluster gets a new kernel, and then two of its GPUs fail.
platforms:
  - name: head
    model: cpu-only,with=slurmd+slurmctld+munge
    groups: [slurm_controller]
  - name: gpu1
    model: &node generic,driver=580.105.08,with=slurmd+slurmctld+munge
    groups: [slurm_nodes]
  - {name: gpu2, model: *node, groups: [slurm_nodes]}
provisioner:
  inventory:
    group_vars:
      all:
        gpu_driver_version: "580.105.08"
        gpu_drain_method: slurm
        gpu_batch_size: 2
        gpu_busy_timeout: 300
        gpu_monitor_enabled: true
        slurm_settings: [HealthCheckProgram=/usr/local/sbin/gpufleet-slurm-health, HealthCheckInterval=15]
scenario:
  converge_sequence: [create, converge, prepare]
  test_sequence: [destroy, create, converge, prepare, verify, destroy]
