"""Tells a host's own inventory variables from those of its groups. Private to this collection."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

from ansible.inventory.manager import InventoryManager
from ansible.vars.plugins import get_vars_from_inventory_sources, get_vars_from_path


def own_variables(
    loader: Any, sources: Sequence[str], playbook_folders: Sequence[str], names: Collection[str]
) -> dict[str, dict[str, Any]]:
    """From the inventory and from host_vars. A task gets only the merged values, so the inventory is read again."""
    inventory, found = InventoryManager(loader, list(sources)), {}
    for host in (inventory.hosts[name] for name in names if name in inventory.hosts):
        found[host.name] = {**host.vars, **get_vars_from_inventory_sources(loader, sources, [host], "task")}
        for folder in playbook_folders:
            found[host.name].update(get_vars_from_path(loader, folder, [host], "task"))
    return found
