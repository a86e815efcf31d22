---
- name: Talk to the scheduler
  gpufleet.nvidia._turn:
  timeout: 0
  delegate_to: "{{ gpufleet_turn.delegate | default('localhost') }}"

- name: Go on with the host
  ansible.builtin.import_tasks: change.yml
