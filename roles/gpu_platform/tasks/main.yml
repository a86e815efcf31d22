---
# User data often installs packages or a driver, and SSH is up long before it ends.
- name: Gather the GPU facts once cloud-init has finished
  gpufleet.nvidia._role:
    role: gpu_platform
  timeout: 0
  register: gpu_platform_facts
  until: >-
    gpu_platform_facts.ansible_facts.nvidia.platform.cloud_init | default('') != 'running'
    or (gpu_platform_facts.attempts - 1) * 5 >= gpu_platform_patience | int
  retries: "{{ gpu_platform_patience | int // 5 + 2 }}"
  delay: 5

- name: Stop if cloud-init is still running
  ansible.builtin.fail:
    msg: >-
      cloud-init is still running after {{ gpu_platform_patience }} s, so nothing was changed. Look at
      /var/log/cloud-init-output.log, or set gpu_platform_cloud_init_timeout higher, or to 0 to go ahead anyway.
  when:
    - gpu_platform_patience | int > 0
    - gpu_platform_facts.ansible_facts.nvidia.platform.cloud_init | default('') == 'running'

- name: Plan the host
  ansible.builtin.include_role:
    name: gpufleet.nvidia.gpu_plan
    rolespec_validate: false

- name: Stop a host that cannot be as wanted
  ansible.builtin.fail:
    msg: "{{ gpu_plan_result.msg }}"
  when: gpu_plan_result.status == 'refused'
