---
- name: Accept GPU hosts
  ansible.builtin.import_playbook: playbooks/gpu_accept.yml
