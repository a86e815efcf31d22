---
- name: Prove that the hosts, and the links between them, are ready for training
  hosts: all
  strategy: ansible.builtin.linear
  gather_facts: false
  become: true
  tags: always
  tasks:
    - name: Check each host's health and measure its GPUs
      gpufleet.nvidia._accept:
        step: examine
      ignore_errors: true # noqa: ignore-errors

    - name: Judge what is known, and choose the next tests
      gpufleet.nvidia._accept:
        step: arrange
      run_once: true # noqa: run-once[task]
      register: gpufleet_round

    - name: Go on, if there is more to test
      ansible.builtin.include_tasks: tasks/accept_round.yml
      when: gpufleet_round.more

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: acceptance
