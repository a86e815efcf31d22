"""When a scheduler's view of the GPUs is the host's."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._drain.model.devices import (
    Devices,
    advertises,
    gres_agrees,
    sharing_of,
)

MIXED = ["", "3g.40gb", "3g.40gb"]


@pytest.mark.parametrize(
    ("configured", "owned", "changed", "agrees"),
    [
        ("gpu:h100:1(S:0-1),gpu:h100_3g.40gb:2(S:0,1),shard:8", True, False, True),
        ("gpu:3", True, True, True),
        ("gpu:h100:3", True, False, False),
        ("(null)", True, True, False),
        ("gpu:hopper:1,gpu:nvidia_h100_3g.40gb:2", False, True, True),
        ("gpu:hopper:1,gpu:half:2", False, True, True),
        ("gpu:hopper:1,gpu:4g.40gb:2", False, True, False),
        ("gpu:2", False, True, False),
        ("gpu:2", False, False, True),
        ("(null)", False, True, True),
    ],
)
def test_gres(configured, owned, changed, agrees):
    assert gres_agrees(configured, Devices(MIXED, "gpu:h100:1,gpu:h100_3g.40gb:2", owned, changed)) == agrees


@pytest.mark.parametrize(
    ("offered", "sharing", "agrees"),
    [
        ({"gpu": "1", "mig-3g.40gb": "2", "mig-1g.10gb": "0"}, 1, True),
        ({"gpu.shared": "4", "mig-3g.40gb.shared": "8"}, 4, True),
        ({"gpu": "6"}, 1, False),
        ({"gpu": "1", "mig-4g.40gb": "2"}, 1, False),
        ({"gpu": "0"}, None, False),
        ({"gpu": "5"}, None, True),
    ],
)
def test_allocatable(offered, sharing, agrees):
    allocatable = {"cpu": "8"} | {f"nvidia.com/{name}": count for name, count in offered.items()}
    assert advertises(allocatable, Devices(MIXED, sharing=sharing)) == agrees


@pytest.mark.parametrize(("amount", "sharing"), [("0", 0), ("3", 1), ("3k", 1000), ("5", None)])
def test_sharing(amount, sharing):
    assert sharing_of({"nvidia.com/gpu": amount}, Devices(MIXED)) == sharing
