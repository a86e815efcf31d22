---
- name: Benchmark every idle host
  hosts: all
  gather_facts: false
  become: true
  tags: always
  tasks:
    - name: Measure the GPUs
      gpufleet.nvidia._plan:
        verb: benchmark
      ignore_errors: true # noqa: ignore-errors

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: benchmark
