---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Install and pin what jobs need above the driver
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
