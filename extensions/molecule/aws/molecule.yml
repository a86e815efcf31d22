---
# The example inventory, on an instance with no driver.
provisioner:
  inventory:
    links:
      group_vars: ../../../inventories/aws/group_vars
ansible:
  playbooks:
    converge: ../../../aws_setup.yml
