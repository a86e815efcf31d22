---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Set persistence mode, power limit, clocks and compute mode
    description: It registers C(gpu_settings_result). Follow it with the C(gpu_boot_restore) role to keep the result
      across reboots.
    options:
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
