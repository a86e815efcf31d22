# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
name: lambda_cloud
short_description: Lambda Cloud instances
description:
  - Reads a file whose name ends in C(lambda_cloud.yml) or C(lambda_cloud.yaml).
  - Every host is in the group C(lambda), and in groups such as C(lambda_region_us_east_1),
    C(lambda_type_gpu_8x_h100_sxm5) and C(lambda_gpu_h100).
  - A host has its instance's name, with a dash for what a host name cannot hold. An instance with no name goes by its
    ID, and instances that share a name each get their ID after it.
  - The host variables are C(lambda_id), C(lambda_name), C(lambda_hostname), C(lambda_status), C(lambda_public_ip),
    C(lambda_private_ip), C(lambda_region), C(lambda_instance_type), C(lambda_gpu_model), C(lambda_gpu_count),
    C(lambda_architecture), C(lambda_price_cents_per_hour), C(lambda_ssh_key_names), C(lambda_file_system_names) and
    C(lambda_tags). What the API leaves out is V(null).
  - It also sets C(gpu_instance_type), so that a plan notices an instance with fewer GPUs than its type should have.
  - The API key and the Jupyter tokens reach neither the variables nor the cache. Text from the API is never templated.
author: gpufleet.nvidia contributors (!UNKNOWN)
extends_documentation_fragment:
  - gpufleet.nvidia._lambda
  - gpufleet.nvidia._lambda.environment
  - ansible.builtin.constructed
  - ansible.builtin.inventory_cache
options:
  plugin:
    description: Marks the file as this plugin's.
    type: str
    required: true
    choices: [gpufleet.nvidia.lambda_cloud]
  statuses:
    description: The states of the instances to list.
    type: list
    elements: str
    choices: [booting, active, unhealthy, terminating, terminated, preempted]
    default: [active]
  connect_with:
    description:
      - The address that becomes C(ansible_host).
      - An instance that lacks it is left out with a warning, unless O(compose) sets C(ansible_host).
    type: str
    choices: [public_ip, private_ip]
    default: public_ip
"""

EXAMPLES = r"""
# lambda_cloud.yml, for a controller inside Lambda's network. The key is in LAMBDA_API_KEY.
plugin: gpufleet.nvidia.lambda_cloud
connect_with: private_ip
compose:
  ansible_user: "'ubuntu'"
keyed_groups:
  - key: lambda_tags.team
    prefix: team
cache: true
cache_plugin: ansible.builtin.jsonfile
cache_connection: ~/.cache/ansible/lambda
cache_timeout: 300
"""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from ansible.constants import LOCALHOST
from ansible.errors import AnsibleParserError
from ansible.plugins.inventory import BaseInventoryPlugin, Cacheable, Constructable
from ansible.utils.unsafe_proxy import wrap_var

from ..module_utils._host.model.errors import GpufleetError
from ..module_utils._lambda_api import LambdaApi
from ..module_utils._lambda_records import ApiRecord

_GROUP = "lambda"
_GROUPED_BY = {"region": "region", "type": "instance_type", "gpu": "gpu_model"}
# A host called localhost would receive the tasks that are delegated to the controller.
_RESERVED_NAMES = (*LOCALHOST, "all", "ungrouped", _GROUP)


class InventoryModule(BaseInventoryPlugin, Constructable, Cacheable):  # type: ignore[misc]
    NAME = "gpufleet.nvidia.lambda_cloud"

    def verify_file(self, path: str) -> bool:
        return bool(super().verify_file(path)) and path.endswith(("lambda_cloud.yml", "lambda_cloud.yaml"))

    def parse(self, inventory: Any, loader: Any, path: str, cache: bool = True) -> None:
        super().parse(inventory, loader, path, cache)
        self._refuse_unknown_options(self._read_config_data(path))
        try:
            instances = self._instances(path, refresh=not cache)
        except GpufleetError as error:
            raise AnsibleParserError(str(error)) from None
        self.inventory.add_group(_GROUP)
        for name, instance in _named([each for each in instances if each["status"] in self.get_option("statuses")]):
            self._add_host(name, instance)

    def _refuse_unknown_options(self, config: dict[str, Any]) -> None:
        """Ansible passes over a misspelt one, and the run would then reach other hosts than were meant."""
        known = list(self.get_options())
        for option in sorted(set(map(str, config)) - set(known)):
            hint = "".join(f" Did you mean {near}?" for near in get_close_matches(option, known, n=1))
            raise AnsibleParserError(f"{self.NAME} has no option {option}.{hint}")

    def _instances(self, path: str, *, refresh: bool) -> list[ApiRecord]:
        key, url = (str(self.templar.template(self.get_option(name) or "")) for name in ("api_key", "api_url"))
        api = LambdaApi(key, url, self.get_option("timeout"))
        if not self.get_option("cache"):
            return api.instances()
        # One file can serve several accounts, and must not show one's hosts to another.
        entry = f"{self.get_cache_key(path)}_{hashlib.sha256(f'{url} {key}'.encode()).hexdigest()[:12]}"
        instances: list[ApiRecord] | None = None if refresh else self._cache.get(entry)
        if instances is None:
            instances = self._cache[entry] = api.instances()
        return instances

    def _add_host(self, name: str, instance: ApiRecord) -> None:
        compose, strict, address_kind = map(self.get_option, ("compose", "strict", "connect_with"))
        if instance[address_kind] is None and "ansible_host" not in compose:
            self.display.warning(f"Lambda instance {name} is left out, since it has no {address_kind}.")
            return
        self.inventory.add_host(name, _GROUP)
        variables = wrap_var({f"lambda_{field}": value for field, value in instance.items()})
        variables.update(ansible_host=instance[address_kind], gpu_instance_type=variables["lambda_instance_type"])
        for variable, value in variables.items():
            self.inventory.set_variable(name, variable, value)
        for title, field in _GROUPED_BY.items():
            if instance[field]:
                group = re.sub(r"[^a-z0-9]+", "_", f"{_GROUP}_{title}_{instance[field]}".lower())
                self.inventory.add_child(self.inventory.add_group(group), name)
        self._set_composite_vars(compose, self.inventory.get_host(name).get_vars(), name, strict)
        self._add_host_to_composed_groups(self.get_option("groups"), variables, name, strict)
        self._add_host_to_keyed_groups(self.get_option("keyed_groups"), variables, name, strict)


def _named(instances: list[ApiRecord]) -> Iterator[tuple[str, ApiRecord]]:
    """Each instance with a host name of its own, which does not depend on the order of the API's answer."""
    ids = [_host_name(instance["id"]) for instance in instances]
    names = [_host_name(instance["name"] or "") for instance in instances]
    uses = Counter([*names, *ids, *_RESERVED_NAMES])
    for name, its_id, instance in zip(names, ids, instances):
        yield name if name and uses[name] == 1 else f"{name}-{its_id}".lstrip("-"), instance


def _host_name(text: str) -> str:
    """Nothing that --limit, a template or a file name would read as more than a name."""
    return re.sub(r"[^\w.-]+", "-", text).strip("-.")
