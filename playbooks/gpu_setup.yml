---
- name: Plan every host
  hosts: all
  gather_facts: false
  become: true
  tags: always
  tasks:
    - name: Read the host and plan its change
      gpufleet.nvidia._plan:
        verb: "{{ gpufleet_verb | default('setup') }}"
      ignore_errors: true # noqa: ignore-errors

    - name: Show the plan
      gpufleet.nvidia._rollout:
        step: queue
        verb: "{{ gpufleet_verb | default('setup') }}"
      run_once: true # noqa: run-once[task]

- name: Change the hosts, each at its own pace
  hosts: "{{ query('gpufleet.nvidia._hosts', 'queued') }}"
  strategy: ansible.builtin.host_pinned
  gather_facts: false
  become: true
  tags: always
  tasks:
    - name: Give the host its turn
      block:
        - name: Take the turn
          ansible.builtin.import_tasks: tasks/change.yml
      rescue:
        - name: Give up a turn that Ansible could not go on with
          gpufleet.nvidia._turn:
            abandon: "{{ ansible_failed_result.msg | default('A task failed.') }}"

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: "{{ gpufleet_verb | default('setup') }}"
