"""gpu_setup.yml on hosts that reboot."""

import pytest
from ansible_collections.gpufleet.nvidia.plugins.plugin_utils._runtime import runtime_files
from support.mig import modes, placed, query, split
from support.modules import BACKENDS, PROJECT, run_playbook
from support.sweeps import sampled
from support.turns import CutOff, converge, reboots, roll_out

pytestmark = [pytest.mark.booted, pytest.mark.slow]


def test_one_reboot_serves_driver_ecc_and_ampere_and_keeps_what_was_made_by_hand(fleet):
    host = fleet.boot("h=aws-p4d,driver=535.104.12")
    host.run("nvidia-smi", "-i", 7, "-mig", 1)
    host.reboot()
    split(host, 7, "3g.20gb@0")
    host.run("nvidia-smi", "-i", 6, "-pl", 300, check=True)
    wanted = {
        "gpu_driver_version": "580.178.04",
        "gpu_ecc_enabled": False,
        "gpu_mig_layout": [{"gpus": 0, "profiles": {"4g": 1}}],
    }

    writes = len(host.log())
    assert run_playbook(fleet, "-e", "gpu_allow_reboot=false", **wanted).statuses == {"h": "refused"}
    assert len(host.log()) == writes

    run = run_playbook(fleet, "-vvv", "-e", "gpu_allow_reboot=true", **wanted)
    assert (run.statuses, reboots(host)) == ({"h": "changed"}, 2)
    # The first execution only learns that the host has no copy of the core.
    assert run.output.count("Using module file") <= 1 + 4
    assert (set(query(host, "driver_version")), set(modes(host, "ecc"))) == ({"580.178.04"}, {"Disabled, Disabled"})
    assert (placed(host, 0), placed(host, 7), query(host, "power.limit")[6]) == (
        ["4g.20gb@0"],
        ["3g.20gb@0"],
        "300.00 W",
    )


@pytest.mark.exhaustive
@pytest.mark.parametrize("backend", sampled(BACKENDS, ["nvml"]))
def test_a_change_that_its_reboot_drops_fails_and_gets_no_second_reboot_unless_told(fleet, backend):
    host = fleet.boot("h=aws-p4d")
    host.run("tee", "/usr/lib/python3/dist-packages/pynvml.py", input=runtime_files()["pynvml.py"].decode(), check=True)
    host.inject("drop-pending")
    wanted = {"mig_layout": [{"gpus": 0, "enabled": True}], "allow_reboot": True, "backend": backend}
    for _ in range(2):
        ended = converge(host, wanted)
        assert (ended["status"], reboots(host)) == ("failed", 1), ended["msg"]
        assert "gpu_retry_reboot" in ended["msg"]
    host.inject("clear")
    assert (converge(host, wanted | {"retry_reboot": True})["status"], reboots(host)) == ("changed", 2)


@pytest.mark.exhaustive
def test_the_layout_of_a_host_with_a_new_driver_comes_back_without_the_controller(fleet):
    host = fleet.boot("h=generic,gpus=h100-80gb-pcie,driver=580.105.08")
    wanted = {"mig_layout": [{"profiles": {"7g": 1}}], "settings": {"power_limit": 300}}
    converge(host, wanted)
    wanted |= {"driver_version": "580.178.04", "allow_reboot": True}

    def leave_after_the_reboot(_request):
        if reboots(host):
            raise CutOff

    assert converge(host, wanted, before=leave_after_the_reboot)["status"] == "killed"
    assert (query(host, "driver_version"), query(host, "power.limit")) == (["580.178.04"], ["300.00 W"])
    assert placed(host) == ["7g.80gb@0"]
    assert converge(host, wanted)["status"] == "changed"


def test_no_reboot_for_a_busy_host_or_a_change_that_a_gpu_refuses(fleet):
    busy, stubborn = fleet.boot("busy=aws-g4dn", "stubborn=generic,gpus=t4*2")
    busy.inject("busy", gpu=0)
    stubborn.inject("ecc-unsupported", gpu=1)
    run = roll_out([busy, stubborn], {"ecc_enabled": False, "allow_reboot": True})
    assert run.statuses == {"busy": "deferred", "stubborn": "refused"}
    assert (busy.log(), reboots(stubborn), modes(stubborn, "ecc")) == ([], 0, ["Enabled, Enabled"] * 2)


@pytest.mark.exhaustive
def test_a_rollback_brings_the_earlier_driver_back_and_takes_a_first_one_away(fleet):
    upgraded, bare = fleet.boot("upgraded=aws-g4dn,driver=580.105.08", "bare=aws-g4dn,driver=none")
    # Spelt as only this collection takes it.
    wanted = {"driver_version": "595", "driver_source": "NVIDIA", "allow_reload": "Enabled"}
    assert roll_out([upgraded, bare], wanted).statuses == {"upgraded": "changed", "bare": "changed"}
    assert [query(host, "driver_version") for host in (upgraded, bare)] == [["595.91.07"]] * 2

    run = roll_out([upgraded, bare], wanted, verb="rollback", limit="upgraded,bare")
    assert (run.statuses, query(bare, "driver_version")) == ({"upgraded": "changed", "bare": "refused"}, ["595.91.07"])
    run = roll_out([bare], wanted | {"driver_allow_removal": True}, verb="rollback", limit="bare")
    assert run.statuses == {"bare": "changed"}, run.output
    assert query(upgraded, "driver_version") == ["580.105.08"]
    assert bare.run("sh", "-c", "command -v nvidia-smi; lsmod | grep nvidia; apt-mark showhold").stdout == ""


@pytest.mark.exhaustive
def test_ecc_that_can_be_staged_only_after_the_reboot_gets_no_second_one(fleet):
    host = fleet.boot("h=aws-g4dn,driver=none")
    host.inject("nouveau")
    ended = converge(host, {"driver_version": "580", "ecc_enabled": False, "allow_reboot": True})
    assert (ended["status"], reboots(host), modes(host, "ecc")) == ("reboot_required", 1, ["Enabled, Disabled"])


@pytest.mark.exhaustive
def test_the_manuals_own_play_reboots_once_and_leaves_no_change_open(fleet):
    host = fleet.boot("h=aws-g4dn")
    example = (PROJECT / "docs/reference/own-plays.md").read_text().partition("## Roles and modules")[2].split("```")[1]
    play = fleet.folder / "own.yml"
    play.write_text(example.removeprefix("yaml").replace("hosts: gpus", "hosts: all"))
    wanted = {"gpu_ecc_enabled": False, "gpu_allow_reboot": True}

    run = run_playbook(fleet, playbook=play, **wanted)

    assert (run.rc, reboots(host), modes(host, "ecc")) == (0, 1, ["Disabled, Disabled"]), run.output
    assert run_playbook(fleet, "--check", **wanted).statuses == {"h": "ok"}
