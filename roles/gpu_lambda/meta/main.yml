---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Check a Lambda Cloud instance and find its private address
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
