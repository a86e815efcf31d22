---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Check a host against what its platform should have
    description: It changes nothing. It waits for cloud-init, sets C(ansible_facts.nvidia), and plans as C(gpu_plan)
      does. It warns of missing GPUs and switches, and fails a host whose plan is refused.
    options:
      gpu_platform:
        description:
          - The platform, in place of the one that is detected. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_required_platform:
        description:
          - Refuse a host of any other platform. One of C(lambda), C(aws), C(xe9680), C(generic).
        type: str
      gpu_instance_type:
        description:
          - The instance type of a host that cannot tell its own, as on Lambda.
        type: str
      gpu_expected_gpus:
        description:
          - How many GPUs it should have, whatever its platform or record says.
        type: int
      gpu_private_ip:
        description:
          - The private address, in place of the detected one.
        type: str
      gpu_platform_cloud_init_timeout:
        description:
          - How long to wait for cloud-init. 0 goes ahead.
          - Unset means C(900).
        type: int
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
