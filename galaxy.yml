---
namespace: gpufleet
name: nvidia
version: 0.3.0
readme: README.md
authors:
  - The gpufleet.nvidia contributors
description: Set up NVIDIA GPU hosts (driver pinning, ECC and MIG) with a plan first and no job killed.
license:
  - GPL-3.0-or-later
tags: [infrastructure, linux, cloud, nvidia, gpu]
# Galaxy and ansible-lint require an address. This one is a placeholder that never resolves.
repository: https://gpufleet.invalid/nvidia
dependencies: {}
build_ignore:
  - .*
  - "*.pyz"
  - "*.tar.gz"
  - Makefile
  - ansible.cfg
  - collections
  - extensions/molecule
  - pyproject.toml
  - requirements
  - scripts
  - tests
