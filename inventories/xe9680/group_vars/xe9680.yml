---
# Fabric Manager is installed and pinned at the same version. Keep the quotes.
gpu_driver_version: "580.178.04"

# These are pinned too, and follow the driver.
gpu_cuda_version: "13.0"
gpu_nccl_version: "2.28.3"
gpu_dcgm_enabled: true

# The libraries for the RDMA cards, locked memory, and their way to the GPUs' memory.
gpu_rdma_enabled: true

# For each GPU, the first entry that selects it wins.
# DCGM cannot test a server that has a split GPU. Use --skip-tags mig until gpu_accept has passed.
gpu_mig_layout:
  - gpus: [0, 1]
    profiles: {3g.40gb: 1, 2g.20gb: 1, 1g.10gb: 2}
  - gpus: all
    enabled: false

gpu_settings:
  - gpus: all
    persistence_mode: true

# Replacing a loaded driver needs one reboot. Allow it for a single run with -e gpu_allow_reboot=true.
gpu_allow_reboot: false
