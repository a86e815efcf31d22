---
# The example inventory, through nvidia-smi. Lambda offers a newer driver, at priority 1001.
provisioner:
  inventory:
    links:
      group_vars: ../../../inventories/lambda/group_vars
ansible:
  playbooks:
    converge: ../../../lambda_setup.yml
