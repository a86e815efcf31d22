---
- name: Set AWS's recommended clocks
  gpufleet.nvidia._role:
    role: gpu_settings
    fixed: &clocks
      settings: [{persistence_mode: true, application_clocks: recommended}]
  register: gpu_settings_result

- name: Keep them across reboots
  gpufleet.nvidia._role:
    role: gpu_boot_restore
    fixed: *clocks
  register: gpu_boot_restore_result
