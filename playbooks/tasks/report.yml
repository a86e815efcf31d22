---
# These reach the hosts that have failed too, which get no task of their own any more.
- name: Set gpu_result
  ansible.builtin.set_fact:
    gpu_result: "{{ lookup('gpufleet.nvidia._ledger', 'result', gpufleet_host) }}"
  loop: "{{ gpufleet_batch.hosts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host }}"
  delegate_facts: true
  # Ansible would set up each host's own connection, which may be what the host failed on.
  vars: &no_connection
    ansible_connection: local
    ansible_become: false

- name: Set ansible_facts.nvidia
  gpufleet.nvidia._end:
    step: facts
    host: "{{ gpufleet_host }}"
  loop: "{{ gpufleet_batch.with_facts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host }}"
  delegate_facts: true
  vars: *no_connection

- name: Show how each host ended
  gpufleet.nvidia._end:
    step: report
    verb: "{{ gpufleet_title }}"
  when: gpufleet_batch.is_last

- name: Fail the host that reported, if no host could be reached
  gpufleet.nvidia._end:
    step: judge
    has_reported: true
  when:
    - gpufleet_batch.is_last
    - lookup('gpufleet.nvidia._ledger', 'result', inventory_hostname).status == 'unreachable'
