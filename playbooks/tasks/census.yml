---
# A host that can ask its scheduler itself has done so with its plan. Where all can, the tag leaves this task out.
- name: Ask each scheduler's delegate which nodes are out of service
  gpufleet.nvidia._plan:
    step: census
  vars:
    gpufleet_asking: "{{ lookup('gpufleet.nvidia._ledger', 'asking').values() | list }}"
    gpufleet_member: "{{ lookup('gpufleet.nvidia._ledger', 'member', inventory_hostname) }}"
  when: inventory_hostname in gpufleet_asking
  # Those that ask are the play's first hosts.
  run_once: "{{ gpufleet_asking | length < 2 }}" # noqa: run-once[task]
  delegate_to: "{{ gpufleet_member.scheduler.delegate | default(inventory_hostname, true) }}"
  become: true
  timeout: 0
  # One failure would end the play for all. The scheduler is asked again before any host starts.
  ignore_errors: true # noqa: ignore-errors
  ignore_unreachable: true
  tags: ["{{ 'always' if lookup('gpufleet.nvidia._ledger', 'asking') else 'never' }}"]
