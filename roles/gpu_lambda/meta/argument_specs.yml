---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Check a Lambda Cloud instance and find its private address
    description: It runs the C(gpu_platform) role, which waits for cloud-init and compares the GPUs with what is
      expected. It sets C(gpu_lambda_private_ip) from the instance's routes or else from the inventory. That is
      empty if neither knows.
    options:
      gpu_lambda_require_private_ip:
        description:
          - Fail a host that has no private address.
          - A switch, such as C(true), C(off) or C(Disabled).
          - Unset means C(false).
        type: str
