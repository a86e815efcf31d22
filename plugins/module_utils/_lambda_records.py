"""What is kept of the answers of Lambda's API. Private to this collection.

Fields are chosen by name, so that no secret, present or future, gets through.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import Any

ApiRecord = dict[str, Any]


def instance_record(instance: Mapping[str, Any]) -> ApiRecord:
    kind = _type_record(instance["instance_type"])
    return {
        "id": str(instance["id"]),
        "name": instance.get("name") or None,
        "hostname": instance.get("hostname") or None,
        "status": instance["status"],
        "public_ip": _address(instance.get("ip")),
        "private_ip": _address(instance.get("private_ip")),
        "region": instance["region"]["name"],
        "instance_type": kind["name"],
        **{name: kind[name] for name in ("gpu_model", "gpu_count", "architecture", "price_cents_per_hour")},
        "ssh_key_names": list(instance.get("ssh_key_names") or ()),
        "file_system_names": list(instance.get("file_system_names") or ()),
        "tags": {tag["key"]: tag["value"] for tag in instance.get("tags") or ()},
    }


def instance_type_record(offer: Mapping[str, Any]) -> ApiRecord:
    regions = sorted(region["name"] for region in offer["regions_with_capacity_available"])
    return {**_type_record(offer["instance_type"]), "regions": regions}


def _type_record(kind: Mapping[str, Any]) -> ApiRecord:
    specs = kind["specs"]
    named = re.match(r"gpu_[0-9]+x_([a-z0-9]+)", kind["name"])
    return {
        "name": kind["name"],
        "description": kind.get("description"),
        # The type's name is steadier than its description: "Tesla V100 (16 GB)" beside "H100 (80 GB SXM5)".
        "gpu_model": named[1].upper() if named else None,
        "gpu_description": kind.get("gpu_description") if specs["gpus"] else None,
        "gpu_count": specs["gpus"],
        **{name: specs.get(name) for name in ("vcpus", "memory_gib", "storage_gib")},
        "architecture": kind.get("architecture"),
        "price_cents_per_hour": int(kind["price_cents_per_hour"]),
    }


def _address(text: object) -> str | None:
    try:
        return str(ip_address(str(text)))
    except ValueError:
        return None
