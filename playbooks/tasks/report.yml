---
- name: Leave the results for later plays
  ansible.builtin.include_tasks: results.yml
  loop: "{{ lookup('gpufleet.nvidia._ledger', 'batches') | list }}"
  loop_control:
    loop_var: gpufleet_batch
    label: "{{ gpufleet_batch.hosts | length }} of the hosts"

- name: Set gpu_result
  ansible.builtin.set_fact:
    gpu_result: "{{ lookup('gpufleet.nvidia._ledger', 'result', inventory_hostname) }}"

- name: Show how each host ended
  gpufleet.nvidia._end:
    step: report
    verb: "{{ gpufleet_title }}"

- name: Set ansible_facts.nvidia, and sum up
  gpufleet.nvidia._end:
    step: finish
