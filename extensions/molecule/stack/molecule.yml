---
# The example inventory, on servers that have nothing but their operating system.
provisioner:
  inventory:
    links:
      group_vars: ../../../inventories/xe9680/group_vars
ansible:
  playbooks:
    converge: ../../../xe9680_setup.yml
