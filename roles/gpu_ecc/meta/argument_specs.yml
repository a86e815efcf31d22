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
