---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Turn ECC on or off
    description: It stages the mode, and registers C(gpu_ecc_result). Follow it with the C(gpu_reboot) role.
    options:
      gpu_ecc_enabled:
        description:
          - Whether ECC is to be on.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
      gpu_ecc_gpus:
        description:
          - The GPUs that C(gpu_ecc_enabled) is for. It needs C(gpu_ecc_enabled).
          - Unset means C(all).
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
