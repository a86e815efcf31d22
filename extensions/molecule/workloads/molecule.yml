---
# Environment files, CDI and gres.conf through a new layout, a new driver and a reboot, with Debian's real slurmd.
ansible:
  playbooks:
    side_effect: change_and_reboot.yml
