---
- name: Wait for a server that is still booting
  ansible.builtin.wait_for_connection:
    timeout: "{{ gpu_reboot_timeout | default(1800, true) }}"
    sleep: 10
  timeout: 0

- name: Check the variant, its GPUs and its switches
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_platform
  vars:
    gpu_required_platform: xe9680
