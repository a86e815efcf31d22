---
# One host's turn. It is a single task, unless the scheduler is on another machine or the operator has tasks.
- name: Change the host
  gpufleet.nvidia._turn:
  timeout: 0
  register: gpufleet_turn

- name: Leave a host whose turn has ended
  ansible.builtin.meta: end_host
  when: gpufleet_turn.ended | default(false)

- name: Go on with the turn
  ansible.builtin.include_tasks: "{{ gpufleet_turn.then | default('scheduler') }}.yml"
