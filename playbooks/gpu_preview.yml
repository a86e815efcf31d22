---
- name: Plan the inventory against the snapshots, connecting to no host
  hosts: "{{ query('gpufleet.nvidia._hosts', 'chosen') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  become: false
  timeout: 0
  tasks:
    # One task serves all hosts, since a task for each would cost many times more than its plan.
    - name: Preview every host
      gpufleet.nvidia._preview:
      run_once: true # noqa: run-once[task]
      tags: "{{ query('gpufleet.nvidia._tags') }}"
      # Ansible would evaluate the first host's connection, whose plugin and secrets a CI job may lack.
      vars: &no_connection
        ansible_connection: local
        ansible_become: false
        ansible_become_method: sudo
        ansible_become_user: root
        ansible_become_password: ""
        ansible_ssh_host: localhost
        ansible_ssh_port: 22
        ansible_ssh_user: ""
        ansible_ssh_pass: ""
        ansible_ssh_private_key_file: ""
        ansible_ssh_common_args: ""
        ansible_ssh_extra_args: ""

- name: Fail the preview, through the first host that is not as wanted
  hosts: "{{ query('gpufleet.nvidia._hosts', 'failing_preview') }}"
  gather_facts: false
  become: false
  tags: always
  tasks:
    - name: Fail the preview
      ansible.builtin.fail:
        msg: >-
          {{ lookup('gpufleet.nvidia._ledger', 'preview').msg
             | default('There is no host to preview. Check the inventory and gpu_hosts.') }}
      vars: *no_connection
