---
# Environment files, CDI and gres.conf through a new layout, a new driver and a reboot, with Debian's real slurmd.
platforms:
  - name: node-01
    model: generic,gpus=h100-80gb-pcie*2,driver=570.172.08,with=slurmd+slurmctld+munge
provisioner:
  inventory:
    group_vars:
      all:
        gpu_environment_enabled: true
        gpu_containers_enabled: true
        gpu_slurm_enabled: true
        gpu_mig_layout: [{gpus: 1, profiles: {3g.40gb: 2}}]
ansible:
  playbooks:
    side_effect: change_and_reboot.yml
