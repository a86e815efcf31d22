"""The patterns are given to Ansible's own inventory."""

import random

import pytest
from ansible.inventory.manager import InventoryManager
from ansible.parsing.dataloader import DataLoader
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.errors import Refused
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._rollout.patterns import chosen, exactly


def matched(patterns, names):
    inventory = InventoryManager(DataLoader(), parse=False)
    inventory.add_group("gpus")
    for name in names:
        inventory.add_host(name, group="gpus" if "gpu" in name else "ungrouped")
    inventory.reconcile_inventory()
    return [host.name for host in inventory.get_hosts(patterns)]


@pytest.mark.parametrize("seed", range(20))
def test_exactly_the_named_hosts_are_matched_in_their_order(seed):
    chance = random.Random(seed)
    names = sorted({"".join(chance.choices("ab1 :,!&~*?[]-.@\\é", k=chance.randint(1, 5))) for _ in range(40)})
    some = chance.sample(names, chance.randint(0, 20))
    assert matched(exactly(some), names) == some


@pytest.mark.parametrize(
    ("given", "hosts"),
    [
        (None, ["web", "gpu node 1", "gpu-2"]),
        ("gpus", ["gpu node 1", "gpu-2"]),
        ("!web", ["gpu node 1", "gpu-2"]),
        (" gpu-2, web ", ["gpu-2", "web"]),
        ("gpu node 1", ["gpu node 1"]),
        (["gpu node 1", "web"], ["gpu node 1", "web"]),
        ('["gpus", "!gpu-2"]', ["gpu node 1"]),
        ([], []),
    ],
)
def test_gpu_hosts(given, hosts):
    names = ["web", "gpu node 1", "gpu-2"]
    assert matched(chosen(given, names), names) == hosts


@pytest.mark.parametrize("given", ["", " ", True, {"gpus": 1}, ["gpus", None]])
def test_a_value_that_could_mean_all_or_none_is_refused(given):
    with pytest.raises(Refused, match="gpu_hosts"):
        chosen(given, [])
