---
# scripts/reference.py writes this file.
galaxy_info:
  author: gpufleet.nvidia contributors
  description: Check an EC2 instance and adopt a Deep Learning AMI's driver
  license: GPL-3.0-or-later
  min_ansible_version: '2.15'
