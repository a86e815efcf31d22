---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Set persistence mode, power limit, clocks and compute mode
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
