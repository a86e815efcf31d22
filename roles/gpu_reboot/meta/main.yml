---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Reboot once, if a wanted change waits for it
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
