---
# A host that can ask its scheduler itself has done so with its plan.
- name: Ask each scheduler's delegate which nodes are out of service
  hosts: "{{ query('gpufleet.nvidia._hosts', 'asking') }}"
  gather_facts: false
  any_errors_fatal: false
  ignore_unreachable: true
  become: true
  timeout: 0
  tags: always
  tasks:
    - name: Ask the scheduler
      gpufleet.nvidia._plan:
        step: census
      delegate_to: "{{ lookup('gpufleet.nvidia._ledger', 'member', inventory_hostname).scheduler.delegate }}"
