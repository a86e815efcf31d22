---
- name: Start the tests
  gpufleet.nvidia._accept:
    step: start
  register: gpufleet_step

- name: Go on at the machine that talks to the scheduler
  ansible.builtin.include_tasks: accept_delegated.yml
  when: gpufleet_step.draining is defined

- name: Wait for the tests
  gpufleet.nvidia._accept:
    step: collect

- name: Judge what is known, and choose the next tests
  gpufleet.nvidia._accept:
    step: arrange
  run_once: true # noqa: run-once[task]
  register: gpufleet_round

- name: Go on, if there is more to test
  ansible.builtin.include_tasks: accept_round.yml
  when: gpufleet_round.more
