"""Reads NVIDIA mig-parted's v1 configuration. Private to this collection."""

from __future__ import annotations

import functools
from typing import Any

import yaml

from ..module_utils._host.model.errors import Refused
from ..module_utils._host.model.values import is_unset, items, mapping, shown, switch
from ..module_utils._resources.mig.model import parse_entry

MAX_FILE = 1_000_000
_MAX_KEYS = 100_000


class _Loader(yaml.SafeLoader):
    """Every scalar stays text, so that 0x233010DE and a label such as 010 or "off" are not converted."""

    yaml_implicit_resolvers = {"<": yaml.SafeLoader.yaml_implicit_resolvers["<"]}  # noqa: RUF012
    _merged = 0

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        self._merged += len(node.value)
        if self._merged > _MAX_KEYS:  # Merges of merges multiply.
            raise Refused(f"The mig-parted file's merge keys make more than {_MAX_KEYS} entries.")


def layout_of(text: object, label: object) -> list[dict[str, Any]]:
    configs = _configs(text)
    name = next(iter(configs)) if is_unset(label) and len(configs) == 1 else str(label).strip()
    if name not in configs:
        problem = "needs a label" if is_unset(label) else f"has no label {shown(label)}"
        raise Refused(f"The mig-parted file {problem}. Its labels: {', '.join(configs)}.")
    if not isinstance(configs[name], list) or not configs[name]:
        raise Refused(f"The mig-parted label {name} must be a list of entries.")
    numbered = enumerate(items(configs[name], name), start=1)
    return [_entry(entry, f"entry {number} of the mig-parted label {name}") for number, entry in numbered][::-1]


def _configs(text: object) -> dict[str, object]:
    if not isinstance(text, str):
        raise Refused(f"from_mig_parted takes the text of a file, not {shown(text)}. Use the file lookup.")
    if not text.strip():
        raise Refused("The mig-parted file is empty.")
    if len(text) > MAX_FILE:
        raise Refused(f"The mig-parted file is longer than {MAX_FILE} characters.")
    document = mapping(_configuration_in(text), "The mig-parted file", ("version", "mig-configs"))
    if document.get("version") != "v1":
        raise Refused(f"The mig-parted file has version {shown(document.get('version'))}. Only v1 is known.")
    if not isinstance(document.get("mig-configs"), dict) or not document["mig-configs"]:
        raise Refused("The mig-parted file has no labels under mig-configs.")
    return dict(document["mig-configs"])


@functools.lru_cache(maxsize=8)  # A preview reads the same file for each of its hosts.
def _configuration_in(text: str) -> object:
    """The text is the configuration itself, or Kubernetes manifests with the GPU Operator's ConfigMap among them."""
    documents = _documents(text)
    manifests = [each for each in documents if isinstance(each, dict) and "kind" in each]
    if manifests:
        files = [file for each in manifests if isinstance(each.get("data"), dict) for file in each["data"].values()]
        found = [file for file in files if isinstance(file, str) and "mig-configs" in file]
        documents = [document for file in found for document in _documents(file)]
    if len(documents) != 1:
        raise Refused(f"The mig-parted file holds {len(documents) or 'no'} configurations, and must hold one.")
    return documents[0]


def _documents(text: str) -> list[object]:
    try:
        return [document for document in yaml.load_all(text, Loader=_Loader) if document]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise Refused(f"The mig-parted file is not valid YAML: {error}") from None


def _entry(value: object, name: str) -> dict[str, Any]:
    source = mapping(value, name, ("devices", "device-filter", "mig-enabled", "mig-devices"))
    for key in ("devices", "mig-enabled"):
        if is_unset(source.get(key)):
            raise Refused(f"{name} lacks {key}.")
    enabled = switch(source["mig-enabled"], f"mig-enabled in {name}")
    entry = {"gpus": source["devices"], "optional": True, "enabled": enabled}
    if source.get("device-filter"):
        entry["device_ids"] = [_device_id(each) for each in items(source["device-filter"], f"device-filter in {name}")]
    if enabled or source.get("mig-devices"):
        if is_unset(source.get("mig-devices")):
            raise Refused(f"{name} turns MIG on and lacks mig-devices. Use {{}} for no instances.")
        entry["profiles"] = source["mig-devices"]
    parse_entry(entry, name)
    if isinstance(entry["gpus"], list):
        entry["gpus"] = [_number(index) for index in entry["gpus"]]
    if isinstance(entry.get("profiles"), dict):
        entry["profiles"] = {profile: _number(count) for profile, count in entry["profiles"].items()}
    return entry


def _number(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _device_id(value: object) -> object:
    """mig-parted also takes the 32-bit number in decimal."""
    number = _number(value) if len(str(value)) <= 10 else value
    return f"0x{number:08X}" if isinstance(number, int) else value
