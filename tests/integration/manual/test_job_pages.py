"""The pages on patching and repairing need Slurm, and are followed by the scenario `upkeep`."""

import json
import re

import pytest
from support.acceptance import install_stand_in
from support.fleet import open_fleet
from support.manual import Page, build_tarball, install
from support.mig import query
from support.modules import facts
from support.site import DEAD, recap
from support.turns import reboots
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
def test_the_site_of_the_page_on_installing(fleet, tarball, tmp_path):
    models = {"lambda": "lambda-h100-pcie", "aws": "aws-g4dn", "xe9680": "xe9680-h100", "operator": "xe9680-h100"}
    models |= {"image": "aws-g4dn", "busy": "lambda-h100-pcie", "web": "cpu-only"}
    hosts = dict(zip(models, fleet.boot(*(f"{name}-01={model}" for name, model in models.items())), strict=True))
    hosts["operator"].inject("gpu-operator")
    hosts["image"].inject("image-driver")
    hosts["busy"].inject("busy", gpu=0)
    page = install(tmp_path, tarball, fleet.inventory)
    page.skip()  # The audit is of other hosts.
    (tmp_path / "inventory/down.yml").write_text(json.dumps({"all": {"hosts": {"dead-01": DEAD}}}))
    well = [f"{name}-01" for name in ("lambda", "aws", "xe9680", "operator", "image")]
    unwell = {"busy-01": "deferred", "dead-01": "unreachable"}

    run = page.next(fails=True)
    assert (run.statuses, page.is_finished) == (dict.fromkeys(well, "changed") | unwell, True)
    last_play = run.output.rpartition("PLAY [")[2]
    said = dict(re.findall(r"^ok: \[(\S+)\] => *\n +msg: 'changed, devices: (\d+)'", last_play, re.M))
    assert (said, "skipping: [web-01]" in last_play) == (dict(zip(well, "71981", strict=True)), True)
    assert (query(hosts["aws"], "ecc.mode.current"), reboots(hosts["aws"])) == (["Disabled"], 1)
    smi = ("chroot", "/run/nvidia/driver", "nvidia-smi", "--query-gpu=power.limit", "--format=csv,noheader")
    assert set(hosts["operator"].run(*smi, check=True).stdout.splitlines()) == {"600.00 W"}
    for name in ("operator", "image"):
        assert {entry["kind"] for entry in hosts[name].log()} <= {"gpu", "service"}
    for name in ("busy", "web"):
        assert (hosts[name].log(), hosts[name].run("test", "-e", "/var/lib/gpufleet").returncode) == ([], 1)

    logs = [host.log() for host in hosts.values()]
    run = page.again(fails=True)
    assert (run.statuses, [host.log() for host in hosts.values()]) == (dict.fromkeys(well, "ok") | unwell, logs)
    assert {counts["changed"] for counts in recap(run).values()} == {0}


@pytest.mark.booted
def test_a_fleet_is_taken_over_and_then_gets_another_driver_and_other_slices(fleet, tarball, tmp_path):
    hosts = fleet.boot(*(f"gpu-0{number}=xe9680-h100,driver=580.105.08" for number in (1, 2, 3)))
    for command in ("-i 0,1 -mig 1", "mig -i 0,1 -cgi 3g.40gb,3g.40gb -C", "-pl 500"):
        hosts[2].run("nvidia-smi", *command.split(), check=True)
    by_hand, writes = profiles(hosts[2]), gpu_writes(hosts)
    install(tmp_path, tarball, fleet.inventory).next()

    page = Page("jobs/take-over.md", tmp_path)
    while not page.is_finished:
        run = page.next()
    assert ("would lose" in run.output, gpu_writes(hosts)) == (False, writes)

    page = Page("jobs/change-driver.md", tmp_path)
    (tmp_path / "inventory/quick.yml").write_text("all: {vars: {gpu_override_soak_seconds: 3}}")
    page.next()
    page.next()
    results = json.loads((tmp_path / "reports/run/report.json").read_text())["hosts"]
    canary, second, third = (results[host.name]["timeline"] for host in hosts)
    assert canary["back"] + 3 < canary["ended"] < second["out"] < second["back"] < third["out"]
    assert [query(host, "driver_version")[0] for host in hosts] == ["580.178.04"] * 3
    assert (profiles(hosts[2]), set(query(hosts[2], "power.limit"))) == (by_hand, {"500.00 W"})
    page.next()
    assert [query(host, "driver_version")[0] for host in hosts] == ["580.178.04", "580.105.08", "580.178.04"]
    assert page.is_finished
    for name in ("quick", "racks"):
        (tmp_path / f"inventory/{name}.yml").unlink()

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
