---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Prove that the GPUs are as fast as before
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
