---
# Every scenario starts from this. docs/contributing/testing.md says how to add one.
prerun: false
dependency:
  name: galaxy
  enabled: false
ansible:
  cfg:
    defaults:
      callback_result_format: yaml
      display_skipped_hosts: false
      inject_facts_as_vars: false
      internal_poll_interval: 0.005
    connection:
      pipelining: true
  env:
    ANSIBLE_COLLECTIONS_PATH: ${MOLECULE_PROJECT_DIRECTORY}/collections
  executor:
    args:
      ansible_playbook: ["--inventory=${MOLECULE_SCENARIO_DIRECTORY}/hosts.yml"]
  playbooks:
    create: ../shared/create.yml
    converge: ${MOLECULE_PROJECT_DIRECTORY}/gpu_setup.yml
    side_effect: ../shared/upgrade_and_reboot.yml
    destroy: ../shared/destroy.yml
verifier:
  name: testinfra
scenario:
  check_sequence: [destroy, create, check, verify ../shared/after_check, destroy]
  converge_sequence: [create, converge]
  create_sequence: [create]
  destroy_sequence: [destroy]
  test_sequence:
    - destroy
    - create
    - check
    - verify ../shared/after_check
    - converge
    - idempotence
    - verify tests ../shared/after_converge
    # The wanted state must outlast an upgrade of every package and a reboot, with no further run.
    - side_effect
    - verify
    - destroy
