"""The RDMA checks on sysfs trees that are rebuilt from captures of real hosts."""

import json
import re
import struct

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.cards import compute_ports
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.rules.rdma import check_rdma
from ansible_collections.gpufleet.nvidia.plugins.module_utils._health.system.rdma import read_rdma
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.gpu import Gpu
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.model.host import DriverState, Host
from support.data import data_path

ACS_BITS = ("SrcValid", "TransBlk", "ReqRedir", "CmpltRedir", "UpstreamFwd")
UP = {"state": "4: ACTIVE", "phys_state": "5: LinkUp", "link_layer": "Ethernet"}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    write(tmp_path / "proc/sys/kernel/osrelease", "6.8.0-90-generic")
    return tmp_path


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(f"{text}\n")


def add_card(root, name, model, **port):
    write(root / "sys/class/infiniband" / name / "hca_type", model)
    for key, text in port.items():
        write(root / "sys/class/infiniband" / name / "ports/1" / key, text)


def examine(addresses=("0000:19:00.0",), virtual=False):
    """The compute ports, and the problems."""
    host = Host(
        driver=DriverState("ok", kernel_module="open"), gpus=tuple(Gpu(each, passthrough=virtual) for each in addresses)
    )
    rdma = read_rdma(Machine(), host)
    problems = [(each.check, each.message) for each in check_rdma(rdma, host) if each.status != "pass"]
    return [(port.kind, port.address or port.gigabits) for port in compute_ports(rdma)], problems


def test_a_real_sysfs_tree_has_eight_ports_beside_its_bond(root):
    for path, text in json.loads(data_path("cluster", "rdma/sys-class-infiniband-h100.json").read_text()).items():
        write(root / "sys/class/infiniband" / path, text)
    assert examine() == ([("InfiniBand", 400)] * 8, [])


@pytest.mark.parametrize(
    ("name", "kind", "down"),
    [
        ("a100-all-active", "InfiniBand", []),
        ("h100-all-active", "RoCE", []),
        ("h100-roce-two-down", "RoCE", ["mlx5_11 is not up (DOWN, Polling).", "mlx5_5 is not up (DOWN, Disabled)."]),
    ],
)
def test_the_ports_that_ibstat_showed(root, name, kind, down):
    for card, text in re.findall(
        r"^CA '(\w+)'\n((?:\t.*\n?)+)", data_path("cluster", f"rdma/ibstat-{name}.txt").read_text(), re.M
    ):
        said = dict(re.findall(r"^\t+([^:\n]+): (.*)", text, re.M))
        state = {"Active": "4: ACTIVE", "Down": "1: DOWN"}[said["State"]]
        port = {"phys_state": f"0: {said['Physical state']}", "rate": f"{said['Rate']} Gb/sec (4X)"}
        add_card(root, card, said["CA type"], state=state, link_layer=said["Link layer"], **port)
    ports, problems = examine()
    assert ([each for each, _rate in ports], problems) == ([kind] * 8, [("rdma", message) for message in down])


def build_dell(root, turn_on=()):
    """Returns the GPUs' addresses, and how many bridges have some part of ACS on."""
    above, gpus, with_acs = {}, [], 0
    (root / "sys/bus/pci/devices").mkdir(parents=True)
    listing = data_path("cluster", "pci/lspci-vvv-dell-8xh100.txt").read_text()
    for slot, title, text in re.findall(r"^(\w\w:\w\w\.\d) (.*)\n((?:\t.*\n)*)", listing, re.M):
        folder = above.get(slot[:2], root / "sys/devices/pci") / f"0000:{slot}"
        folder.mkdir(parents=True)
        (root / "sys/bus/pci/devices" / folder.name).symlink_to(folder)
        if secondary := re.search(r"secondary=(\w\w)", text):
            above[secondary[1]] = folder
        config, found = bytearray(4096), re.findall(r"Capabilities: \[(\w{3}) v\d+\] (.*)", text)
        for (offset, name), (following, _name) in zip(found, [*found[1:], ("0", "")], strict=False):
            kind, control = 0x0B, 0
            if name == "Access Control Services":
                flags = re.search("ACSCtl:.*", text)[0]
                kind = 0x0D
                control = 0x1D if slot in turn_on else sum((f"{bit}+" in flags) << n for n, bit in enumerate(ACS_BITS))
            with_acs += bool(control)
            struct.pack_into("<IHH", config, int(offset, 16), int(following, 16) << 20 | 1 << 16 | kind, 0, control)
        (folder / "config").write_bytes(config)
        for line, prefix in (("LnkCap", "max"), ("LnkSta", "current")):
            if link := re.search(rf"{line}:.*Speed ([\d.]+)GT/s.*Width x(\d+)", text):
                write(folder / f"{prefix}_link_speed", f"{float(link[1])} GT/s PCIe")
                write(folder / f"{prefix}_link_width", link[2])
        gpus += [folder.name] * title.startswith("3D")
        if "Mellanox" in title:
            rate = 400 if "ConnectX-7" in title else 100
            add_card(root, f"mlx5_{slot}", title[-12:], rate=f"{rate} Gb/sec", **UP)
            (root / f"sys/class/infiniband/mlx5_{slot}/device").symlink_to(folder)
    return gpus, with_acs


def test_the_dell_raises_no_alarm_for_the_six_bridges_that_have_acs_on(root):
    gpus, with_acs = build_dell(root)
    assert (len(gpus), with_acs) == (8, 6)
    cards = [("RoCE", f"0000:{bus}:00.0") for bus in ("1a", "3c", "4d", "5e", "9c", "bc", "cc", "dc")]
    assert examine(gpus) == (cards, [])


@pytest.mark.parametrize(
    ("bridge", "virtual", "is_between"),
    [
        ("17:01.0", False, True),
        ("17:02.0", False, True),
        ("17:03.0", False, False),
        ("15:01.0", False, False),
        ("17:01.0", True, False),
    ],
)
def test_acs_counts_only_between_a_gpu_and_its_card(root, bridge, virtual, is_between):
    problems = examine(build_dell(root, turn_on=[bridge])[0], virtual)[1]
    assert [(check, f"0000:{bridge}" in message) for check, message in problems] == [("acs", True)] * is_between


def test_a_card_of_the_dell_that_lost_lanes_is_named_unless_its_slot_has_no_more(root):
    gpus, card = build_dell(root)[0], root / "sys/bus/pci/devices/0000:3c:00.0"
    write(card / "current_link_width", 8)
    said = "mlx5_3c:00.0 has a PCIe link of x8 at 32 GT/s, and another card of its kind has x16 at 32 GT/s."
    assert examine(gpus)[1] == [("rdma", said)]
    write(card.resolve().parent / "max_link_width", 8)
    assert (examine(gpus)[1], examine(gpus, virtual=True)[1]) == ([], [("rdma", said)])


def test_a_bond_that_is_up_on_one_leg_is_named(root):
    gpus = build_dell(root)[0]
    (root / "sys/class/infiniband/mlx5_3c:00.0").rename(root / "sys/class/infiniband/mlx5_bond_1")
    leg = root / "sys/bus/pci/devices/0000:3c:00.0/net/ens2f1/bonding_slave/mii_status"
    write(leg, "up")
    assert (len(examine(gpus)[0]), examine(gpus)[1]) == (8, [])
    write(leg, "down")
    assert examine(gpus)[1] == [("rdma", "mlx5_bond_1 is a bond that has lost ens2f1.")]


def test_a_host_without_ib_uverbs_can_use_no_card(root):
    add_card(root, "mlx5_0", "MT4129", rate="400 Gb/sec", **UP)
    (root / "sys/module/mlx5_core").mkdir(parents=True)
    assert examine()[1] == [("rdma", "mlx5_0 has no verbs device, so no program can use it.")]
    write(root / "sys/class/infiniband_verbs/uverbs3/ibdev", "mlx5_0")
    assert examine()[1]
    write(root / "dev/infiniband/uverbs3", "")
    assert examine()[1] == []


def test_bridges_that_only_root_may_read_are_no_pass(root):
    gpus = build_dell(root)[0]
    (root / "sys/bus/pci/devices/0000:17:01.0/config").write_bytes(bytes(64))
    assert examine(gpus)[1] == [("acs", "The acs check could not run: only root can read the bridges.")]


def test_an_ordinary_ethernet_card_with_a_spare_port_is_not_judged(root):
    add_card(root, "mlx5_0", "MT4117", rate="25 Gb/sec (1X EDR)", **UP)
    add_card(root, "mlx5_1", "MT4117", rate="40 Gb/sec (4X QDR)", **UP | {"state": "1: DOWN"})
    assert examine() == ([], [])


def test_the_card_below_the_default_route_is_not_for_the_gpus(root):
    for function, state in enumerate(("4: ACTIVE", "1: DOWN")):
        (device := root / f"sys/devices/pci/0000:21:00.{function}").mkdir(parents=True)
        add_card(root, f"mlx5_{function}", "MT4125", rate="100 Gb/sec", **UP | {"state": state})
        (root / f"sys/class/infiniband/mlx5_{function}/device").symlink_to(device)
    assert examine() == ([("RoCE", "0000:21:00.0")], [])
    write(root / "proc/net/route", "Iface\nvlan7 00000000 0100000A 0003 0 0 0 00000000 0 0 0")
    write(root / "sys/class/net/vlan7/lower_ens1/mtu", "1500")
    write(root / "sys/class/net/ens1/mtu", "1500")
    (root / "sys/class/net/ens1/device").symlink_to(root / "sys/devices/pci/0000:21:00.0")
    assert examine() == ([], [])
