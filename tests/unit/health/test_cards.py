"""Which ports are the GPUs' own, and what is wrong with them, on wirings that no capture shows."""

from dataclasses import replace

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._accept.rules.nccl_cards import naming, selected_by
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.model.rdma import CardLink, Port, Rdma
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.cards import compute_ports
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.rdma import check_rdma, gpudirect_of
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host, Platform

FULL = CardLink(16, 32)
GPUS = tuple(Gpu(f"0000:{switch}0:00.0", passthrough=True) for switch in range(4))


def port(switch, name=None, function="1:00.0", **changes):
    sound = Port(name or f"mlx5_{switch}", 1, "InfiniBand", True, "", 400, "MT4129", None, f"0000:{switch}{function}")
    return replace(sound, **{"has_verbs": True, "link": FULL, "card_link": FULL, **changes})


def four(**changes):
    return [port(switch, **changes) for switch in range(4)]


def judge(ports, instance_type=None, module="open"):
    """The ports that are judged, the problems, and all findings. A port's switch is the first digit of its bus."""
    addresses = [*(gpu.pci_address for gpu in GPUS), *(each.address for each in ports)]
    rdma = Rdma(tuple(ports), kernel=(6, 8), bridges={each: ("root", each[5]) for each in addresses})
    host = Host(Platform(instance_type=instance_type), DriverState("ok", kernel_module=module), gpus=GPUS)
    findings = check_rdma(rdma, host)
    assert bool(gpudirect_of(rdma, host)) == any("can reach" in each.message for each in findings)
    return compute_ports(rdma), [each.target for each in findings if each.status != "pass"], findings


BOND = {"kind": "RoCE", "gigabits": 200}
SECOND = {"function": "1:00.1", "active": False}


@pytest.mark.parametrize(
    ("ports", "count", "named"),
    [
        ([port(0, "mlx5_bond_0", **BOND)], 1, []),
        ([port(0, "mlx5_bond_0", **BOND, active=False)], 1, ["mlx5_bond_0"]),
        ([port(9, "mlx5_bond_0", **BOND, active=False)], 0, []),
        ([port(8, "mlx5_bond_0", **BOND), port(9, "mlx5_bond_1", **BOND, active=False)], 2, ["mlx5_bond_1"]),
        (four(kind="RoCE", active=False), 0, []),
        (four(kind="RoCE", active=False, errors={"link_downed": 1}), 4, [f"mlx5_{each}" for each in range(4)]),
        # A storage card as near as the GPU's own, of another make or of the same.
        ([*four(), port(0, "store", "2:00.0", kind="RoCE", active=False)], 4, []),
        ([*four(), port(0, "store", "2:00.0", gigabits=200)], 4, []),
        ([*four()[:3], port(3, model="MT4123")], 4, []),
        ([*four()[:3], port(3, model="MT4123", active=False)], 4, ["mlx5_3"]),
        ([*four()[:3], port(3, kind="RoCE")], 4, ["mlx5_3"]),
        # Cards with two ports.
        ([*four(), *four(name="b", **SECOND)], 4, []),
        ([*four(), *four(name="b", function="1:00.1")[:3], port(3, "b3", **SECOND)], 8, ["b3"]),
    ],
)
def test_no_card_of_a_gpu_drops_out_and_no_other_is_judged(ports, count, named):
    judged, problems, findings = judge(ports)
    assert (len(judged), problems) == (count, named)
    left_out = [each.card for each in ports if each not in judged and int(each.address[5]) < len(GPUS)]
    assert all(card in findings[0].message for card in left_out)


@pytest.mark.parametrize(
    ("ports", "named"),
    [
        (four(link=CardLink(8, 32), gigabits=200), 0),
        (four(link=CardLink(8, 32)), 4),
        (four(link=CardLink(16, 16)), 0),
        (four(link=CardLink(16, 2.5)), 4),
        (four(link=CardLink(), card_link=CardLink()), 0),
        ([*four(gigabits=100)[:3], port(3, gigabits=100, link=CardLink(16, 8))], 1),
    ],
)
def test_a_cards_link_is_degraded_only_beside_a_sibling_or_below_its_ports_rate(ports, named):
    assert len(judge(ports)[1]) == named


@pytest.mark.parametrize(
    ("instance_type", "has_it"),
    [
        *((each, False) for each in ("g6e.48xlarge", "g4dn.metal", "g7e.8xlarge", "p3dn.24xlarge", "p5.4xlarge")),
        *((each, True) for each in ("p4d.24xlarge", "p5.48xlarge", "p6-b300.48xlarge", "g7e.12xlarge")),
    ],
)
def test_efa_is_held_to_gpudirect_only_where_aws_offers_it(instance_type, has_it):
    assert judge(four(kind="EFA"), instance_type, "proprietary")[1] == ["host"] * has_it
    assert ("DMA-BUF" in judge(four(kind="EFA"), instance_type)[2][1].message) == has_it


@pytest.mark.parametrize(
    ("names", "taken"),
    [("mlx5_1", "1 10"), ("=mlx5_1:1,mlx5_2:2", "1"), ("^mlx5_1", "2"), ("^=mlx5_1", "10 2"), ("", "1 10 2")],
)
def test_names_are_read_as_nccl_reads_them(names, taken):
    ports = [port(0, f"mlx5_{number}") for number in (1, 10, 2)]
    assert " ".join(each.card[5:] for each in selected_by(names, ports)) == taken
    assert (selected_by(naming(ports[:1]), ports), naming(four(kind="EFA"))) == (ports[:1], None)
