---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Drain a host in its scheduler, or resume it
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
