---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Bring the MIG layout and settings back at every boot
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
