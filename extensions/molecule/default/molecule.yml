---
# One layout for a mixed fleet, through NVML. Light hosts need no root.
scenario:
  # Light hosts have no packages to upgrade.
  test_sequence: [destroy, create, check, verify ../shared/after_check, converge, idempotence, verify, destroy]
