---
- name: Judge the run
  # After one filter here, Ansible need not load its filters anew for every task.
  hosts: "{{ query('gpufleet.nvidia._hosts', 'planned') | list }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: false
  timeout: 0
  tasks:
    - name: Count the nodes that are out of service, unless a rollout has
      ansible.builtin.import_tasks: ../tasks/census.yml

    # A run that skips `always` gets here too, and is refused. These tags are also what --list-tags shows.
    - name: See which hosts are left
      gpufleet.nvidia._rollout:
        step: roll_call
      run_once: true # noqa: run-once[task]
      register: gpufleet_roll_call
      tags: [driver, ecc, mig, settings, stack, workloads]

    - name: Work out how each host ended
      gpufleet.nvidia._rollout:
        step: conclude
        verb: "{{ gpufleet_title }}"
      run_once: true # noqa: run-once[task]
      tags: always

# A `when` on the import is judged anew for every task, and may read gpu_result or the facts. So those are set last.
- name: Report
  hosts: "{{ query('gpufleet.nvidia._hosts', 'ending') }}"
  strategy: ansible.builtin.linear
  gather_facts: false
  any_errors_fatal: false
  timeout: 0
  tags: always
  tasks:
    - name: End the run
      when: inventory_hostname not in lookup('gpufleet.nvidia._ledger', 'bystanders')
      block:
        - name: Fail the hosts that are not as wanted
          gpufleet.nvidia._end:
            step: judge
      always:
        - name: Report through one host
          ansible.builtin.include_tasks: ../tasks/report.yml
          when: inventory_hostname == lookup('gpufleet.nvidia._ledger', 'ending').reporter | default(inventory_hostname)
          vars:
            # That `when` goes on seeing the earlier result, if there was one.
            gpu_result: "{{ lookup('gpufleet.nvidia._ledger', 'earlier', inventory_hostname).gpu_result }}"
