---
- name: Plan every host
  # After one filter here, Ansible need not load its filters anew for every host and task.
  hosts: "{{ query('gpufleet.nvidia._hosts', 'chosen') | list }}"
  gather_facts: false
  any_errors_fatal: false
  become: true
  timeout: 0
  tasks:
    - name: Read the host and plan its change
      gpufleet.nvidia._plan:
        verb: "{{ gpufleet_verb | default('setup') }}"
      tags: "{{ query('gpufleet.nvidia._tags') }}"

- name: Arrange the rollout
  hosts: "{{ query('gpufleet.nvidia._hosts', 'planned_and_all') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: false
  timeout: 0
  tasks:
    - name: Count the nodes that are out of service
      ansible.builtin.import_tasks: tasks/census.yml

    - name: Show the plan
      gpufleet.nvidia._rollout:
        step: queue
        verb: "{{ gpufleet_verb | default('setup') }}"
      run_once: true # noqa: run-once[task]
      tags: always

# The operator's own tasks keep the operator's time limit, so this play has no `timeout`.
- name: Change the hosts, each at its own pace
  hosts: "{{ query('gpufleet.nvidia._hosts', 'queued') }}"
  strategy: ansible.builtin.host_pinned
  gather_facts: false
  any_errors_fatal: false
  become: true
  tags: always
  tasks:
    - name: Give the host its turn
      when: inventory_hostname not in lookup('gpufleet.nvidia._ledger', 'bystanders')
      block:
        - name: Take the turn
          ansible.builtin.import_tasks: tasks/change.yml
      rescue:
        - name: Give up a turn that Ansible could not go on with
          gpufleet.nvidia._turn:
            after_failure_of: turn
          timeout: 0

- name: Report
  ansible.builtin.import_playbook: plays/report.yml
  vars:
    gpufleet_title: "{{ gpufleet_verb | default('setup') }}"
