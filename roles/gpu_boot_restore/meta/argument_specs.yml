---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Bring the MIG layout and settings back at every boot
    description: It records what the GPUs have of the wanted state, and registers C(gpu_boot_restore_result).
    options:
      gpu_boot_restore_state:
        description:
          - C(absent) removes the unit and its record. One of C(present), C(absent).
          - Unset means C(present).
        type: str
      gpu_mig_layout:
        description:
          - The MIG mode and instances, as for the C(mig) module.
        type: raw
      gpu_mig_parted_file:
        description:
          - A mig-parted file on the controller, in place of C(gpu_mig_layout).
        type: path
      gpu_mig_parted_label:
        description:
          - The label to take from that file. It needs C(gpu_mig_parted_file).
        type: str
      gpu_settings:
        description:
          - The settings, as for the C(settings) module.
        type: raw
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
