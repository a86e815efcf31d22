---
- name: Have gpusim {{ gpusim_step }}
  ansible.builtin.shell:
    cmd: |
      fail() { echo "$1" >&2; exit 1; }
      test -n "$MOLECULE_EPHEMERAL_DIRECTORY" || fail "This playbook is for a molecule scenario to import."
      PATH={{ ansible_playbook_python | dirname | quote }}:$PATH
      command -v gpusim >/dev/null || fail "gpusim is missing; install it with pip, beside molecule."
      exec gpusim scenario "$MOLECULE_EPHEMERAL_DIRECTORY" {{ gpusim_step }}
    stdin: "{{ {'hosts': gpusim_hosts, 'groups': groups, 'sources': ansible_inventory_sources} | to_json }}"
  vars:
    gpusim_answers: "{{ ansible_play_hosts | map('extract', hostvars, 'gpusim_said') | map('default', {}) | list }}"
    gpusim_hosts: "{{ dict(ansible_play_hosts | zip(gpusim_answers)) }}"
    # The inventory's variables for all hosts apply to localhost too.
    ansible_connection: local
    ansible_become: false
    ansible_pipelining: true # A user in a container may have no home for Ansible's files.
    ansible_python_interpreter: "{{ ansible_playbook_python }}"
  delegate_to: localhost
  run_once: true # noqa: run-once[task]
  register: gpusim_done
  changed_when: gpusim_done.stdout | default('') | length > 0
  failed_when: false # The next task gives the reason, without the script around it.

- name: Say why gpusim could not {{ gpusim_step }}
  ansible.builtin.fail:
    msg: "{{ gpusim_done.stderr | default(gpusim_done.msg | default(''), true) }}"
  run_once: true # noqa: run-once[task]
  when: gpusim_done.rc | default(1) != 0
