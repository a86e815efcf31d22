---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Describe the devices in Slurm's gres.conf
    description: It registers C(gpu_slurm_result), whose C(gres) is the node's C(Gres=) value. It restarts no daemon.
      It installs the boot restore too, which rewrites the files at every boot.
    options:
      gpu_slurm_enabled:
        description:
          - Describe the devices in C(gres.conf). False removes their lines. Unset means true in its role, and leaves
            it alone in a playbook.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_slurm_gres_conf:
        description:
          - The file, which no other node may share. At first it is C(/etc/slurm/gres.conf).
        type: path
      gpu_slurm_types:
        description:
          - New names for types such as C(h100) and C(h100_3g.40gb).
        type: dict
      gpu_backend:
        description:
          - How to reach the GPUs. One of C(auto), C(nvml), C(nvidia-smi).
          - Unset means C(auto).
        type: str
      gpu_timeout:
        description:
          - After how long one call to the driver is abandoned.
          - Unset means C(120).
        type: int
      gpu_expected_gpus:
        description:
          - How many GPUs it should have, whatever its platform or record says.
        type: int
      gpu_platform:
        description:
          - The platform, in place of the one that is detected. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_instance_type:
        description:
          - The instance type of a host that cannot tell its own, as on Lambda.
        type: str
