---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Set the MIG mode and instances
    description: It registers C(gpu_mig_result). Follow it with the C(gpu_boot_restore) role to keep the result
      across reboots.
    options:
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
      gpu_mig_ignore_gpu_operator:
        description:
          - Change MIG although the Kubernetes GPU Operator runs there.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_mig_stage_only:
        description:
          - Make only the changes of mode that may need a reboot.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_allow_reboot:
        description:
          - Whether the host may be rebooted, once.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_allow_reload:
        description:
          - Whether an idle GPU may be reset, and an idle host's module reloaded.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
      gpu_stop_services:
        description:
          - Services that may be stopped and started again when they block a change.
        type: list
        elements: raw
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
