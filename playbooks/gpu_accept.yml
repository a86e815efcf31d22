---
- name: Examine every host
  hosts: "{{ query('gpufleet.nvidia._hosts', 'chosen') }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tasks:
    - name: Check each host's health and measure its GPUs
      gpufleet.nvidia._accept:
        step: examine
      register: gpufleet_step
      tags: "{{ query('gpufleet.nvidia._tags') }}"

    - name: Go on at the machine that talks to the scheduler
      ansible.builtin.include_tasks:
        file: tasks/accept_delegated.yml
        apply:
          tags: "{{ query('gpufleet.nvidia._tags') }}"
      when: gpufleet_step.draining is defined
      tags: "{{ query('gpufleet.nvidia._tags') }}"

- name: Prove that the hosts, and the links between them, are ready for training
  hosts: "{{ query('gpufleet.nvidia._hosts', 'reached') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tags: always
  tasks:
    - name: Judge what is known, and choose the next tests
      gpufleet.nvidia._accept:
        step: arrange
      run_once: true # noqa: run-once[task]
      register: gpufleet_round

    - name: Go on, if there is more to test
      ansible.builtin.include_tasks: tasks/accept_round.yml
      when: gpufleet_round.more

    - name: Keep the verdict on a held host
      gpufleet.nvidia._accept:
        step: record

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: acceptance
