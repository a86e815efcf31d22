---
- name: Return GPU hosts to their state before their last change
  ansible.builtin.import_playbook: gpu_setup.yml
  vars:
    gpufleet_verb: rollback
