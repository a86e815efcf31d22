---
- name: Set AWS's recommended clocks # noqa: var-naming[no-role-prefix]
  gpufleet.nvidia._role:
    role: gpu_settings
    fixed: &clocks
      settings: [{persistence_mode: true, application_clocks: recommended}]
  timeout: 0
  register: gpu_settings_result

- name: Keep them across reboots # noqa: var-naming[no-role-prefix]
  gpufleet.nvidia._role:
    role: gpu_boot_restore
    fixed: *clocks
  timeout: 0
  register: gpu_boot_restore_result
