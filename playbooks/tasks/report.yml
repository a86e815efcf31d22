---
# These reach the hosts that have failed too, which get no task of their own any more.
- name: Set gpu_result
  ansible.builtin.set_fact:
    gpu_result: "{{ lookup('gpufleet.nvidia._ledger', 'result', gpufleet_host) }}"
  loop: "{{ lookup('gpufleet.nvidia._ledger', 'ending').hosts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host }}"
  delegate_facts: true

- name: Set ansible_facts.nvidia
  gpufleet.nvidia._end:
    step: facts
    host: "{{ gpufleet_host }}"
  loop: "{{ lookup('gpufleet.nvidia._ledger', 'ending').with_facts }}"
  loop_control:
    loop_var: gpufleet_host
  delegate_to: "{{ gpufleet_host }}"
  delegate_facts: true

- name: Show how each host ended
  gpufleet.nvidia._end:
    step: report
    verb: "{{ gpufleet_title }}"

- name: Fail the host that reported, if no host could be reached
  gpufleet.nvidia._end:
    step: judge
    has_reported: true
  when: lookup('gpufleet.nvidia._ledger', 'result', inventory_hostname).status == 'unreachable'
