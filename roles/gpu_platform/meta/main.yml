---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Check a host against what its platform should have
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
