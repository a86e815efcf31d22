---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Wait for a PowerEdge XE9680 and check its GPUs and switches
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
