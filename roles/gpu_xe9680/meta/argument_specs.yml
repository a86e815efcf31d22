---
# scripts/reference.py writes this file.
argument_specs:
  main:
    short_description: Wait for a PowerEdge XE9680 and check its GPUs and switches
    description: It waits until the server answers, so put it in a play that does not gather facts first. It runs
      the C(gpu_platform) role, which waits for cloud-init and compares the GPUs with what is expected. It refuses
      MI300X, Gaudi, and a new driver older than 525.85.12 on H100. C(ansible_facts.nvidia.platform.expected_model)
      is the variant.
    options:
      gpu_reboot_timeout:
        description:
          - How long a reboot may take. Unset means 900, or 1800 on an XE9680.
        type: int
