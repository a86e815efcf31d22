---
requires_ansible: ">=2.15.0"
action_groups:
  # The modules that take `backend` and `timeout`.
  gpu:
    - _role
    - benchmark
    - boot_restore
    - cdi
    - driver
    - ecc
    - gpu_facts
    - handover
    - health_info
    - mig
    - plan_info
    - pytorch_info
    - settings
    - stack
