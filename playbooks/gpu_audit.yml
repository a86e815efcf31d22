---
- name: Audit every host, changing nothing
  hosts: "{{ query('gpufleet.nvidia._hosts', 'chosen') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tasks:
    - name: Look for drift, and check the GPUs' health
      gpufleet.nvidia._plan:
        verb: audit
      tags: "{{ query('gpufleet.nvidia._tags') }}"

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: audit
