---
- name: Run the operator's tasks, and fail the host if they fail
  # By this, a module of the collection among them knows that the host's turn is its own.
  environment:
    GPUFLEET_RUN: "{{ gpufleet_turn.run | default('') }}"
  block:
    - name: Run the operator's tasks
      ansible.builtin.include_tasks: "{{ gpufleet_turn.tasks }}"
  rescue:
    - name: Record that they failed
      gpufleet.nvidia._turn:
        after_failure_of: tasks
      timeout: 0

- name: Go on with the host
  ansible.builtin.import_tasks: change.yml
