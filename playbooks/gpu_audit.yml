---
- name: Audit every host, changing nothing
  hosts: all
  gather_facts: false
  become: true
  tags: always
  tasks:
    - name: Look for drift, and check the GPUs' health
      gpufleet.nvidia._plan:
        verb: audit
      ignore_errors: true # noqa: ignore-errors

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: audit
