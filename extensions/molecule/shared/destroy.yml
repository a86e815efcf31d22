---
- name: Stop the simulated hosts
  ansible.builtin.import_playbook: gpufleet.nvidia.gpusim_destroy
