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

    - name: Compare like GPUs across the hosts
      gpufleet.nvidia._rollout:
        step: compare
      run_once: true # noqa: run-once[task]

    - name: Record the baselines of the hosts that passed
      gpufleet.nvidia._plan:
        verb: record

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: benchmark
