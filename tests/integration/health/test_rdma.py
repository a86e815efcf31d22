import pytest
from support.health import examine, problems
from support.modules import run_module
from support.turns import converge


def said(result, check):
    return " ".join(each["message"] for each in result["findings"] if each["check"] == check)


def test_each_fault_of_a_card_is_a_warning_that_names_it(fleet):
    host = fleet.light("a=xe9680-h100")
    assert "no RDMA card" in said(examine(host), "rdma")
    host.inject("rdma-cards")
    sound = examine(host)
    assert (problems(sound), said(sound, "rdma")) == (set(), "The host has 8 InfiniBand ports, up at 400 Gb/s.")
    assert "DMA-BUF" in said(sound, "gpudirect")
    host.inject("rdma-down", card=1)
    host.inject("rdma-rate", card=2)
    host.inject("acs", card=5)
    host.inject("iommu")
    host.inject("rdma-width", card=3)
    host.inject("rdma-no-verbs", card=4)
    host.inject("rdma-errors", card=6, count=37)  # Long ago, for all that a look can tell.
    targets = (*(("rdma", f"mlx5_{card}") for card in (1, 2, 3, 4)), ("acs", "GPU 5"), ("iommu", "host"))
    assert problems(examine(host)) == {(*each, "warning") for each in targets}


def test_an_instance_is_judged_by_its_type_and_never_for_acs(fleet):
    host = fleet.light("a=aws-p5")
    host.inject("rdma-cards", kind="efa", count=32)
    host.inject("acs", card=0)
    host.inject("iommu")
    assert problems(run_module(host, "health_info")) == set()
    host.inject("rdma-cards", kind="efa", count=31)
    assert said(run_module(host, "health_info"), "rdma") == "This p5.48xlarge has 31 of 32 EFA ports."


def test_a_bond_beside_a_gpu_is_its_card(fleet):
    host = fleet.light("a=generic,gpus=h100-80gb-pcie*4")
    host.inject("rdma-cards", kind="bond")
    assert said(examine(host), "rdma") == "The host has 4 RoCE ports, up at 200 Gb/s."
    host.inject("rdma-down", card=3)
    assert problems(examine(host)) == {("rdma", "mlx5_bond_3", "warning")}


@pytest.mark.parametrize("driver", ["535.104.12", "580.178.04"])
def test_a_g_instance_has_efa_and_no_gpudirect_with_either_module(fleet, driver):
    host = fleet.light(f"a=aws-g5,driver={driver}")
    host.inject("rdma-cards", kind="efa")
    result = examine(host)
    assert problems(result) == set()
    assert said(result, "gpudirect") == "Does not apply: AWS is not known to offer GPUDirect on this g5.xlarge."


def test_the_proprietary_module_needs_peermem(fleet):
    host = fleet.light("a=xe9680-h100,driver=535.104.12")
    host.inject("rdma-cards", kind="roce")
    assert problems(run_module(host, "health_info")) == {("gpudirect", "host", "warning")}
    (host.root / "sys/module/nvidia_peermem").mkdir()
    assert problems(run_module(host, "health_info")) == set()


def test_the_functions_that_manage_a_b200s_switches_are_no_cards(fleet):
    assert problems(run_module(fleet.light("a=hgx-b200"), "health_info")) == set()


@pytest.mark.booted
def test_a_driver_change_that_loses_gpudirect_fails_and_one_that_keeps_it_does_not(fleet):
    host = fleet.boot("a=generic,driver=570.172.08")
    host.inject("rdma-cards")
    change = {"driver_version": "570.172.08", "driver_kernel_module": "proprietary", "allow_reload": True}
    lost = converge(host, change)
    assert lost["status"] == "failed"
    assert "The change has cost the host GPUDirect" in lost["msg"]
    host.run("modprobe", "nvidia_peermem", check=True)
    assert converge(host, change)["status"] == "changed"
    assert converge(host, change | {"driver_version": "580.178.04"})["status"] == "changed"
    result = run_module(host, "health_info")
    assert "peer memory" in said(result, "gpudirect")
    assert said(result, "rdma") == "The host has 1 InfiniBand port, up at 400 Gb/s."
