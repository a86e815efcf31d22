---
DOCUMENTATION:
  name: cuda_visible_devices
  short_description: Give the CUDA_VISIBLE_DEVICES value for a selection
  description:
    - Joins the UUIDs of the devices, and warns if one process would not see them all.
    - Some applications read the variable as integers, and fail on a UUID. Run such a one in a container that has only
      its device, or give it a whole GPU's index together with C(CUDA_DEVICE_ORDER=PCI_BUS_ID).
  author: gpufleet.nvidia contributors (!UNKNOWN)
  positional: value
  options:
    _input:
      description: C(ansible_facts.nvidia), from M(gpufleet.nvidia.gpu_facts).
      type: dict
      required: true
    value:
      description: The devices, as for P(gpufleet.nvidia.visible_devices#filter).
      type: raw
      default: all

EXAMPLES: |
  CUDA_VISIBLE_DEVICES: "{{ ansible_facts.nvidia | gpufleet.nvidia.cuda_visible_devices('1:0') }}"

RETURN:
  _value:
    description: The value. It is empty for no device.
    type: str
