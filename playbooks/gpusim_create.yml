---
# For a molecule scenario's create.yml. No task connects to a host of the inventory, which may be a real one.
- name: Start a simulated host for each host that has gpusim_model
  hosts: all:localhost # With localhost, an empty inventory fails and is not skipped.
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: true
  timeout: 0
  tags: always
  tasks:
    - name: Read what each host is to be
      ansible.builtin.set_fact:
        gpusim_said:
          model: "{{ gpusim_model | default(gpusim_platform.gpusim_model | default(none)) }}"
          boot: "{{ gpusim_boot | default(gpusim_platform.gpusim_boot | default(false)) }}"
          faults: "{{ gpusim_faults | default(gpusim_platform.gpusim_faults | default([])) }}"
      vars:
        gpusim_platforms: "{{ molecule_yml.platforms | default([], true) }}"
        gpusim_platform: "{{ gpusim_platforms | selectattr('name', 'eq', inventory_hostname) | list | combine }}"

    - name: Start the hosts
      ansible.builtin.import_tasks: tasks/gpusim.yml
      vars:
        gpusim_step: create

    - name: Read the inventory again, with the way to them
      ansible.builtin.meta: refresh_inventory

    - name: Read how each host would be reached
      ansible.builtin.set_fact:
        gpusim_said:
          ansible_connection: "{{ hostvars[inventory_hostname].ansible_connection | default(none) }}"
          ansible_ssh_executable: "{{ hostvars[inventory_hostname].ansible_ssh_executable | default(none) }}"
          ansible_ssh_host: "{{ hostvars[inventory_hostname].ansible_ssh_host | default(none) }}"
          ansible_ssh_user: "{{ hostvars[inventory_hostname].ansible_ssh_user | default(none) }}"
          ansible_ssh_port: "{{ hostvars[inventory_hostname].ansible_ssh_port | default(none) }}"
          ansible_ssh_args: "{{ hostvars[inventory_hostname].ansible_ssh_args | default(none) }}"
          ansible_ssh_common_args: "{{ hostvars[inventory_hostname].ansible_ssh_common_args | default(none) }}"
          ansible_ssh_extra_args: "{{ hostvars[inventory_hostname].ansible_ssh_extra_args | default(none) }}"
          ansible_ssh_transfer_method: "{{ hostvars[inventory_hostname].ansible_ssh_transfer_method | default(none) }}"
          gpu_drain_method: "{{ hostvars[inventory_hostname].gpu_drain_method | default(none) }}"
          gpu_drain_delegate: "{{ hostvars[inventory_hostname].gpu_drain_delegate | default(none) }}"

    - name: Check that no real host would be reached
      ansible.builtin.import_tasks: tasks/gpusim.yml
      vars:
        gpusim_step: check
