---
# One host's turn. It is a single task, unless the scheduler's programs run on another machine.
- name: Change the host
  gpufleet.nvidia._turn:
  register: gpufleet_turn

- name: Leave a host whose turn has ended
  ansible.builtin.meta: end_host
  when: gpufleet_turn.ended | default(false)

- name: Talk to the scheduler
  gpufleet.nvidia._turn:
  delegate_to: "{{ gpufleet_turn.delegate | default('localhost') }}"

- name: Go on with the host
  ansible.builtin.include_tasks: change.yml
