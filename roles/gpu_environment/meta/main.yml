---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Write an environment file for each usable device
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
