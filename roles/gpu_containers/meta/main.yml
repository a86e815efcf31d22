---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Give containers the GPUs
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
