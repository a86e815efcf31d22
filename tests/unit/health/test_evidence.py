"""Lanes and links are missed only where something says that they should be there."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.base import Readings
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.links import NvLinks
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.pcie import PcieLink
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.gpu.table import check_gpus
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu, Mode
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import Fabric, Host, PciDevice, Platform

MIG = "mig"


def flagged(
    check, values, device, *, platform=None, guest=True, ports=None, had=0, capability=None, kind="0302", switched=False
):
    """The indices of the GPUs with a finding."""
    gpus = tuple(
        Gpu(f"0000:0{n}:00.0", device, index=n, passthrough=guest, compute_capability=capability, mig=Mode(each == MIG))
        for n, each in enumerate(values)
    )
    pci = tuple(
        PciDevice(gpu.pci_address, "10de", device, None, kind, "nvidia", port_width=ports and ports[gpu.index])
        for gpu in gpus
    )
    readings = {
        gpu.pci_address: Readings({} if each in (None, MIG) else {check: each})
        for gpu, each in zip(gpus, values, strict=True)
    }
    earlier = {gpu.pci_address: {check: had} for gpu in gpus if had}
    findings = check_gpus(
        Host(platform or Platform(), gpus=gpus, pci=pci, fabric=Fabric(required=switched)), readings, earlier
    )
    return [int(each.target[4:]) for each in findings if each.status != "pass"]


def ec2(instance_type):
    return {"platform": Platform("aws", instance_type)}


@pytest.mark.parametrize(
    ("device", "widths", "host", "expected"),
    [
        ("27b8", [8] * 4, ec2("g6.12xlarge"), []),
        ("27b8", [8], ec2("gr6.4xlarge"), []),
        ("26b9", [8] * 8, ec2("g6e.48xlarge"), []),
        ("26b9", [4] * 4, ec2("g6e.12xlarge"), [0, 1, 2, 3]),
        ("2bb5", [16], ec2("g7e.2xlarge"), []),
        ("2bb5", [8], ec2("g7e.2xlarge"), [0]),
        ("2330", [8, 8], {"platform": Platform("xe9680"), "guest": False}, [0, 1]),
        ("ffff", [4], ec2("g9.xlarge"), []),
        ("ffff", [8], {**ec2("g9.xlarge"), "guest": False, "ports": [16]}, []),
        ("2330", [8] * 2, {"ports": [16, 16]}, []),
        ("2330", [8], {"guest": None}, []),
        ("2330", [8], {"had": 16}, [0]),
        ("1eb8", [16, 8], {}, [1]),
        ("2331", [16, 8], {"guest": False, "ports": [16, 8]}, []),
        ("2331", [8, 8], {"guest": False, "ports": [16, 8]}, [0]),
        ("2331", [8], {"guest": False}, []),
        ("2331", [4], {"guest": False}, [0]),
        ("2d04", [8], {"guest": False, "ports": [16], "kind": "0300"}, []),
        ("2d04", [4], {"guest": False, "ports": [16], "kind": "0300"}, [0]),
        ("2684", [16, 8], {"guest": False, "ports": [16, 16], "kind": "0300"}, [1]),
        ("25b6", [8], {"guest": False, "ports": [16]}, []),
        ("1eb8", [8], {"guest": False, "ports": [16]}, []),
        ("1eb8", [16, 8], {"guest": False, "ports": [16, 16]}, [1]),
        ("2941", [1] * 4, {"guest": False, "ports": [16] * 4}, []),
    ],
)
def test_lanes(device, widths, host, expected):
    assert flagged("pcie", [PcieLink(width, 16, 4) for width in widths], device, **host) == expected


@pytest.mark.parametrize(
    ("counts", "host", "expected"),
    [
        ([12, 12], {}, []),
        ([8, 8], {}, []),
        ([0, 0], {}, []),
        ([12, 12, 0], {}, []),
        ([12, 12, 0, 0, 0, 0], {}, []),
        ([12, 12, 0, MIG], {"had": 12}, []),
        ([4, 4, 5, 5], {"capability": "7.0"}, []),
        ([4, 4, 5, 0], {"capability": "7.0"}, [3]),
        ([6] * 6 + [5, 5], {"capability": "7.0"}, [6, 7]),
        ([12, 0], {}, [1]),
        ([12, None], {}, [1]),
        ([12, 12, None], {}, []),
        ([None, None], {}, []),
        ([18, 18, MIG, None], {"switched": True}, []),
        ([18, 18, 18, None], {"switched": True}, [3]),
        ([12, 12, 0, 0], {}, [2, 3]),
        ([12, 12, 8, 8], {}, [2, 3]),
        ([8, 8], {"had": 12}, [0, 1]),
        ([None, None], {"had": 12}, [0, 1]),
    ],
)
def test_links_without_switches(counts, host, expected):
    links = [NvLinks(up, tuple(range(up, 18)) if up else ()) if isinstance(up, int) else up for up in counts]
    assert flagged("nvlink", links, "2321", **host) == expected
