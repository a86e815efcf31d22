---
- name: Benchmark every idle host
  hosts: "{{ query('gpufleet.nvidia._hosts', 'chosen') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tasks:
    - name: Measure the GPUs
      gpufleet.nvidia._plan:
        verb: benchmark
      tags: "{{ query('gpufleet.nvidia._tags') }}"

- name: Compare the hosts
  hosts: "{{ query('gpufleet.nvidia._hosts', 'reached') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tags: always
  tasks:
    - name: Compare like GPUs across the hosts
      gpufleet.nvidia._rollout:
        step: compare
      run_once: true # noqa: run-once[task]

    - name: Record the baselines of the hosts that passed
      gpufleet.nvidia._plan:
        step: record

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: benchmark
