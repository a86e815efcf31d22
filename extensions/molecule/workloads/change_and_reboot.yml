---
- name: Change the driver and the layout
  ansible.builtin.import_playbook: gpufleet.nvidia.gpu_setup
  vars:
    gpu_driver_version: "580.178.04"
    gpu_allow_reboot: true
    gpu_drain_method: none
    gpu_mig_layout: [{gpus: 1, profiles: {1c.3g.40gb: 2, 2g.20gb: 1, 1g.10gb+me: 1}}]

- name: Reboot, which gives every MIG device a new UUID
  hosts: all
  become: true
  gather_facts: false
  tasks:
    - name: Reboot
      ansible.builtin.reboot:
