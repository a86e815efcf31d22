---
# These reach the hosts that have failed too, which get no task of their own any more.
- name: Set gpu_result on the other hosts
  ansible.builtin.set_fact:
    gpu_result: "{{ lookup('gpufleet.nvidia._ledger', 'result', gpufleet_host) }}"
  loop: "{{ gpufleet_batch.hosts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host | string }}"
  delegate_facts: true
  # Ansible would set up each host's own connection, which may be what the host failed on.
  vars: &no_connection
    ansible_connection: local
    ansible_become: false

- name: Set ansible_facts.nvidia on the other hosts
  gpufleet.nvidia._end:
    step: facts
    host: "{{ gpufleet_host | string }}"
  loop: "{{ gpufleet_batch.with_facts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host | string }}"
  delegate_facts: true
  # Nothing here is secret. Otherwise Ansible would copy each host's facts several times for its callbacks.
  no_log: true
  vars: *no_connection
