#!/usr/bin/python
# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: lambda_instance_type_info
short_description: List Lambda Cloud's instance types, with their prices and capacity
description:
  - Asks Lambda's API, so it is usually run on the controller. It needs no instance.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._lambda
  - gpufleet.nvidia._common.reads
"""

EXAMPLES = r"""
- name: Read the catalogue
  gpufleet.nvidia.lambda_instance_type_info:
  delegate_to: localhost
  register: catalogue

- name: Show the H100 types that can be launched now, cheapest first
  ansible.builtin.debug:
    msg: "{{ catalogue.instance_types | selectattr('gpu_model', 'eq', 'H100') | selectattr('regions') }}"
"""

RETURN = r"""
instance_types:
  description: Every instance type, cheapest first.
  returned: success
  type: list
  elements: dict
  contains:
    name: {description: The name to launch it by., type: str, sample: gpu_8x_h100_sxm5}
    description: {description: Lambda's description., type: str, sample: 8x H100 (80 GB SXM5)}
    gpu_model: {description: The model in one word. V(null) without GPUs., type: str, sample: H100}
    gpu_description: {description: Lambda's description of one GPU., type: str, sample: H100 (80 GB SXM5)}
    gpu_count: {description: The number of GPUs., type: int}
    vcpus: {description: The number of virtual CPUs., type: int}
    memory_gib: {description: The host's memory., type: int}
    storage_gib: {description: The local storage., type: int}
    architecture: {description: V(x86_64) or V(arm64). V(null) if the API does not say., type: str}
    price_cents_per_hour: {description: The price of the whole instance in US cents., type: int}
    regions: {description: The regions that have capacity now., type: list, elements: str, sample: [us-east-1]}
"""

from ansible.module_utils.basic import AnsibleModule, env_fallback
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import GpufleetError
from ansible_collections.gpufleet.nvidia.plugins.module_utils._lambda_api import DEFAULT_TIMEOUT, DEFAULT_URL, LambdaApi


def main() -> None:
    module = AnsibleModule(
        argument_spec={
            "api_key": {"type": "str", "no_log": True, "fallback": (env_fallback, ["LAMBDA_API_KEY"])},
            "api_url": {"type": "str", "default": DEFAULT_URL, "fallback": (env_fallback, ["LAMBDA_API_URL"])},
            "timeout": {"type": "int", "default": DEFAULT_TIMEOUT},
        },
        supports_check_mode=True,
    )
    options = module.params
    try:
        offers = LambdaApi(options["api_key"], options["api_url"], options["timeout"]).instance_types()
    except GpufleetError as error:
        module.fail_json(msg=str(error))
    offers.sort(key=lambda offer: (offer["price_cents_per_hour"], offer["name"]))
    module.exit_json(changed=False, instance_types=offers)


if __name__ == "__main__":
    main()
