---
# For a molecule scenario's destroy.yml.
- name: Stop the simulated hosts
  hosts: all:localhost # A --limit may leave localhost out.
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: true
  timeout: 0
  tags: always
  tasks:
    - name: Stop the hosts
      ansible.builtin.import_tasks: tasks/gpusim.yml
      vars:
        gpusim_step: destroy
