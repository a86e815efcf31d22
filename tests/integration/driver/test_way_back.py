"""A host gets working GPUs back, whatever becomes of a driver change."""

import pytest
from support.driver_hosts import DriverHost
from support.mig import placed, query, split
from support.modules import PROJECT, run_playbook
from support.sweeps import further
from support.turns import DIE, Scheduler, converge, once, reboots

pytestmark = [pytest.mark.booted, pytest.mark.slow]
OLD, NEW = "580.105.08", "595.91.07"
UPGRADE = {"driver_version": NEW, "allow_reboot": True}


def cut_off_the_repositories(host):
    host.run("systemctl", "mask", "--now", "gpusim-mirror.socket", "gpusim-mirror.service", check=True)


def pins(host):
    files = "/etc/apt/preferences.d/*gpufleet* /etc/dnf/plugins/versionlock.list /etc/modprobe.d/gpufleet*"
    return host.run("sh", "-c", f"apt-mark showhold; cat {files}").stdout


@pytest.mark.parametrize("system", ["ubuntu", further("rocky")])
def test_a_driver_that_does_not_load_after_the_reboot_gives_way_to_the_old_one_without_a_repository(fleet, system):
    tools = DriverHost(fleet, f"h=generic,gpus=h100-80gb-sxm,os={system},driver={OLD}")
    host, packages = tools.host, tools.driver_packages()
    split(host, 0, "3g.40gb@4")
    host.inject("bad-driver", version=NEW)
    ended = converge(host, UPGRADE, at_write=once("note_reboot", lambda: cut_off_the_repositories(host)))
    assert (ended["status"], f"Driver {OLD} was put back." in ended["msg"]) == ("failed", True), ended["msg"]
    assert (tools.loaded(), tools.driver_packages(), reboots(host)) == (OLD, packages, 1)
    assert (placed(host), pins(host)) == (["3g.40gb@4"], "")


def test_the_plan_says_if_the_old_packages_are_no_longer_on_offer(fleet):
    host = DriverHost(fleet, f"h=aws-g4dn,driver={OLD}")
    wanted = {"driver": {"version": NEW}, "allow_reboot": True}
    assert f"keep the packages of {OLD}" in str(host.module("plan_info", **wanted)["steps"])
    host.inject("withdraw", version=OLD)
    assert f"Driver {OLD} is no longer on offer" in str(host.module("plan_info", **wanted)["warnings"])


@pytest.mark.parametrize(
    ("consent", "moment"),
    [("allow_reboot", "install"), ("allow_reload", "install"), further("allow_reboot", "note_reboot")],
)
def test_a_job_that_starts_during_the_change_leaves_the_host_its_old_driver(fleet, consent, moment):
    tools = DriverHost(fleet, f"h=aws-g4dn,driver={OLD}")
    host, wanted = tools.host, {"driver_version": NEW, consent: True}
    ended = converge(host, wanted, at_write=once(moment, lambda: host.inject("busy", gpu=0, name="train")))
    assert (ended["status"], ended["halts"], "train" in ended["msg"]) == ("deferred", False, True), ended["msg"]
    assert (tools.loaded(), tools.driver_versions(), reboots(host)) == (OLD, {OLD}, 0)
    assert "train" in tools.sh("nvidia-smi")
    host.inject("idle")
    assert (converge(host, wanted)["status"], tools.loaded()) == ("changed", NEW)


@pytest.mark.exhaustive
@pytest.mark.parametrize("afterwards", [{"driver_version": OLD}, further({})])
def test_a_run_killed_before_its_reboot_can_be_called_off(fleet, afterwards):
    tools = DriverHost(fleet, f"h=xe9680-h100,driver={OLD}")
    host, scheduler = tools.host, Scheduler(tools.host)
    assert converge(host, UPGRADE | scheduler.declared, at_write=once("shutdown", lambda: DIE))["status"] == "killed"
    ended = converge(host, afterwards | scheduler.declared)
    assert (ended["status"], tools.loaded(), tools.driver_versions()) == ("changed", OLD, {OLD}), ended["msg"]
    assert (reboots(host), scheduler.drained, tools.is_active("nvidia-fabricmanager")) == (0, False, True)


@pytest.mark.exhaustive
def test_the_reboot_role_puts_the_old_driver_back_too(fleet):
    host = fleet.boot(f"h=aws-g4dn,driver={OLD}")
    host.inject("bad-driver", version=NEW)
    example = (PROJECT / "docs/reference/own-plays.md").read_text().partition("## Roles and modules")[2].split("```")[1]
    play = fleet.folder / "own.yml"
    play.write_text(example.removeprefix("yaml").replace("hosts: gpus", "hosts: all"))
    run = run_playbook(fleet, playbook=play, gpu_driver_version=NEW, gpu_allow_reboot=True)
    assert (run.rc, query(host, "driver_version"), reboots(host)) == (2, [OLD], 1), run.output


@pytest.mark.exhaustive
def test_rolling_back_a_repair_does_not_remove_the_driver(fleet):
    host = fleet.boot(f"h=aws-g4dn,driver={OLD}")
    host.inject("new-kernel", headers="no")
    host.reboot()
    wanted = {"driver_version": "installed", "allow_reload": True, "driver_allow_removal": True}
    assert converge(host, wanted)["status"] == "changed"
    assert (converge(host, wanted, verb="rollback")["status"], query(host, "driver_version")) == ("changed", [OLD])


@pytest.mark.exhaustive
@pytest.mark.parametrize("system", ["ubuntu", "rocky"])
def test_a_rollback_restores_the_options_the_toolkit_and_the_absence_of_a_pin(fleet, system):
    tools = DriverHost(fleet, f"h=aws-g4dn,os={system},driver={OLD}")
    tools.run("apt-mark", "hold", "nvidia-persistenced")
    host, packages, pinned = tools.host, tools.packages(), pins(tools.host)
    wanted = {
        "driver_version": NEW,
        "driver_module_options": {"NVreg_EnableGpuFirmware": 0},
        "containers_toolkit_version": "1.20.1",
        "allow_reload": True,
    }
    assert converge(host, wanted)["status"] == "changed"
    assert converge(host, {"settings": {"power_limit": 60}})["status"] == "changed"
    ended = [converge(host, wanted | {"rollback_changes": 2}, verb="rollback") for _ in range(2)]
    assert [each["status"] for each in ended] == ["changed", "ok"], ended[0]["msg"]
    nvidias = [{name: each[name] for name in each if "nvidia" in name} for each in (packages, tools.packages())]
    assert (nvidias[1], pins(host), query(host, "power.limit")) == (nvidias[0], pinned, ["70.00 W"])
