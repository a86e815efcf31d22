---
DOCUMENTATION:
  name: visible_devices
  short_description: Find the devices that a selection means
  description:
    - Returns entries of C(devices) in the order in which they are named, each once. A GPU with MIG on stands for its MIG
      devices.
    - An entry that names no usable device is an error, where CUDA would silently drop it and all that follow.
  author: gpufleet.nvidia contributors (!UNKNOWN)
  positional: value
  options:
    _input:
      description: C(ansible_facts.nvidia), from M(gpufleet.nvidia.gpu_facts).
      type: dict
      required: true
    value:
      description:
        - A comma-separated text or a list. V(all) is every device. V(none), V(void), V(-1), V(NoDevFiles) and an empty
          value are none.
        - An entry is an index (V(0)), a MIG index (V(1:0), quoted in YAML), a UUID or its unique prefix, the older
          V(MIG-GPU-uuid/gi/ci), or a CDI name (V(nvidia.com/gpu=1:0)). Indices are those of C(nvidia-smi).
        - A MIG profile, such as V(3g.40gb), is every device that has it. A size alone, such as V(4g), is every undivided
          instance of that size. Each device has its C(memory_mib).
      type: raw
      default: all

EXAMPLES: |
  slices_of_gpu_1: "{{ ansible_facts.nvidia | gpufleet.nvidia.visible_devices(1) | map(attribute='profile') }}"

RETURN:
  _value:
    description: The devices.
    type: list
    elements: dict
