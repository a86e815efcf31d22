---
# The example inventory, on a server with an old driver.
provisioner:
  inventory:
    links:
      group_vars: ../../../inventories/xe9680/group_vars
ansible:
  playbooks:
    converge: ../../../xe9680_setup.yml
