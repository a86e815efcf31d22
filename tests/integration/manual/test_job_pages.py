"""The pages on patching and repairing need Slurm, and are followed by the scenario `upkeep`."""

import pytest
from support.acceptance import install_stand_in
from support.fleet import open_fleet
from support.manual import Page, build_tarball, install
from support.mig import query
from support.modules import facts
from support.workloads import live

pytestmark = pytest.mark.slow
fleet = pytest.fixture(open_fleet, name="fleet")


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return build_tarball(tmp_path_factory.mktemp("build"))


def gpu_writes(hosts):
    return [[entry for entry in host.log() if entry["kind"] == "gpu"] for host in hosts]


def profiles(host):
    return [(device["gpu"], device["profile"]) for device in facts(host)["devices"]]


@pytest.mark.booted
def test_a_fleet_is_taken_over_and_then_gets_another_driver_and_other_slices(fleet, tarball, tmp_path):
    hosts = fleet.boot(*(f"gpu-0{number}=xe9680-h100,driver=580.105.08" for number in (1, 2, 3)))
    for command in ("-i 0,1 -mig 1", "mig -i 0,1 -cgi 3g.40gb,3g.40gb -C", "-pl 500"):
        hosts[2].run("nvidia-smi", *command.split(), check=True)
    by_hand, writes = profiles(hosts[2]), gpu_writes(hosts)
    page = install(tmp_path, tarball, fleet.inventory)
    page.next()
    assert page.is_finished

    page = Page("jobs/take-over.md", tmp_path)
    while not page.is_finished:
        run = page.next()
    assert ("would lose" in run.output, gpu_writes(hosts)) == (False, writes)

    page = Page("jobs/change-driver.md", tmp_path)
    page.next()
    page.next()
    assert [query(host, "driver_version")[0] for host in hosts] == ["580.178.04"] * 3
    assert (profiles(hosts[2]), set(query(hosts[2], "power.limit"))) == (by_hand, {"500.00 W"})
    page.next()
    assert [query(host, "driver_version")[0] for host in hosts] == ["580.178.04", "580.105.08", "580.178.04"]
    assert page.is_finished

    page = Page("jobs/slice-gpus.md", tmp_path)
    while not page.is_finished:
        run = page.next()
    assert sum(uuid in run.output for uuid in live(hosts[0]).values()) == 2


def test_a_cluster_is_accepted_but_for_its_bad_host(fleet, tarball, tmp_path):
    hosts = fleet.light(*(f"gpu-0{number}=xe9680-h100" for number in (1, 2, 3)))
    for host in hosts:
        host.inject("rdma-cards")
        install_stand_in(host)
    hosts[1].inject("pcie-width", gpu=3, width=1)
    install(tmp_path, tarball, fleet.inventory)
    page = Page("jobs/accept-cluster.md", tmp_path)
    assert page.next(fails=True).statuses == {"gpu-01": "ok", "gpu-02": "failed", "gpu-03": "ok"}
    hosts[1].inject("clear")
    (tmp_path / "inventory/quick.yml").write_text("all: {vars: {gpu_accept_burn_seconds: 2}}")
    run = page.next()
    assert "Passed: health, rdma, speed, burn, within_host." in run.table["gpu-02"][1]
    assert f"reached {2**33 / 0.032 / 1e9 * 2 * 7 / 8:.0f} GB/s" in run.output
    assert page.is_finished


@pytest.mark.booted
def test_an_image_is_built_and_boots_on_its_instance_type(fleet, tarball, tmp_path):
    host = fleet.boot("builder=cpu-only")
    install(tmp_path, tarball, fleet.inventory)
    page = Page("jobs/build-image.md", tmp_path)
    page.next()
    host.inject("move-disk", model="aws-p5")
    host.reboot()
    assert page.next().statuses == {"builder": "ok"}
    assert page.is_finished
