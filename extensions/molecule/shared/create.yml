---
- name: Start the simulated hosts
  ansible.builtin.import_playbook: gpufleet.nvidia.gpusim_create
