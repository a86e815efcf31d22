---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Write an environment file for each usable device
    description: It registers C(gpu_environment_result), whose C(environment_files) lists the files. It installs
      the boot restore too, which rewrites the files at every boot.
    options:
      gpu_environment_enabled:
        description:
          - Keep an environment file for each device. False removes them. Unset means true in its role, and leaves
            it alone in a playbook.
          - A switch, such as C(true), C(off) or C(Disabled).
        type: str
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
