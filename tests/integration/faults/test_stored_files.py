"""What a released version stored on a host must open in every later one. Never edit the samples; add a folder."""

import json
import shutil
from pathlib import Path

import pytest
from support.mig import devices, modes, placed, query, split
from support.modules import run_module
from support.turns import Scheduler, converge, reboot

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).parent / "format1"
# All that version 0.1.0 left after a run on a host with a 3g instance that was made by hand, and a folder from 0.2.0.
RELEASED = Path(__file__).parent / "released"
WANTED = {"mig_layout": [{"profiles": {"7g": 1}}], "settings": {"power_limit": 300}}
IN_ETC = ("state.json", "handover.json")


@pytest.fixture
def host(fleet):
    return fleet.light("h=lambda-h100-pcie")


def install(host, name, samples=SAMPLES):
    folder = host.root / ("etc/gpufleet" if name in IN_ETC else "var/lib/gpufleet")
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(samples / name, folder))


def summaries(plan):
    return [step["summary"] for step in plan["steps"]]


def test_the_boot_record_and_the_handover(host):
    for name in IN_ETC:
        install(host, name)
    assert reboot(host).returncode == 0
    assert (placed(host), query(host, "power.limit")) == (["4g.40gb@0", "3g.40gb@4"], ["300.00 W"])
    assert sorted(devices(host).values()) == ["1c.4g.40gb", "1c.4g.40gb", "3g.40gb"]
    written = "".join(path.read_text() for path in host.root.glob("etc/gpufleet/env/*"))
    assert all(uuid in written for uuid in devices(host))


@pytest.mark.parametrize(("name", "place"), [("change.json", "first"), ("last_change.json", "queued")])
def test_a_change_can_be_rolled_back(host, name, place):
    install(host, name)
    plan = run_module(host, "plan_info", rollback=True)
    assert ("create 7g.80gb at 0" in summaries(plan), plan["rollout"]) == (True, place)


def test_locked_clocks_are_remembered_within_their_boot(host):
    boot_id = json.loads(install(host, "clocks.json").read_text())["boot_id"]
    (host.root / "proc/sys/kernel/random/boot_id").write_text(boot_id)
    host.run("nvidia-smi", "-pm", 1, check=True)
    assert run_module(host, "settings", settings={"locked_clocks": 1410}, check=True)["changed"] is False


def test_a_drain_is_resumed(host):
    install(host, "drain.json")
    assert "resume the host" in summaries(run_module(host, "plan_info", drain={"method": "slurm"}))[-1]


def test_baselines_are_compared_with(host):
    for name in ("state.json", "baselines.json"):
        install(host, name)
    reboot(host)
    results = run_module(host, "benchmark", samples=5, baseline="compare")["results"]
    assert [bool(result["baseline"]) for result in results] == [True] * 9


@pytest.mark.parametrize("content", ["{", '{"format": 2}'])
@pytest.mark.parametrize("name", ["change.json", "clocks.json", "drain.json", "handover.json", "last_change.json"])
def test_a_damaged_or_newer_file_is_named_and_kept(host, name, content):
    path = install(host, name)
    path.write_text(content)
    plan = run_module(host, "plan_info", settings={"power_limit": 300})
    assert (plan["status"], name in plan["msg"], path.read_text()) == ("refused", True, content)


@pytest.mark.parametrize("content", ["{", '{"format": 2}', '{"format": 1}'])
@pytest.mark.parametrize(("name", "verb"), [("hold", "setup"), ("repairs", "repair"), ("maintenance", "maintain")])
def test_a_damaged_or_newer_file_of_upkeep_is_named_and_kept(host, name, verb, content):
    path = install(host, "clocks.json").with_name(f"{name}.json")
    path.write_text(content)
    plan = converge(host, {}, verb=verb)
    assert (plan["status"], path.name in plan["msg"], path.read_text()) == ("refused", True, content)


def as_released(host, state, instance, *smi):
    split(host, 0, instance)
    for setting in (("-pm", 1), smi):
        host.run("nvidia-smi", *setting, check=True)
    for sample in (RELEASED / state).iterdir():
        install(host, sample.name, sample.parent)


def test_a_host_that_the_released_version_set_up_keeps_that_change_in_its_history(host):
    as_released(host, "set_up", "7g.80gb@0", "-pl", 300)
    assert converge(host, WANTED)["status"] == "ok"
    assert converge(host, {"settings": {"power_limit": 250}})["status"] == "changed"
    assert converge(host, {"rollback_changes": 2}, verb="rollback")["status"] == "changed"
    assert (placed(host), query(host, "power.limit")) == (["3g.40gb@4"], ["350.00 W"])


def test_a_power_limit_that_was_recorded_without_persistence_mode_lasts_after_a_boot(host):
    install(host, "state.json", RELEASED / "set_up")
    reboot(host)
    assert query(host, "persistence_mode,power.limit") == ["Enabled, 300.00 W"]


@pytest.mark.parametrize(("verb", "layout"), [("setup", ["7g.80gb@0"]), ("rollback", ["3g.40gb@4"])])
def test_a_host_that_the_released_version_left_failed_and_drained_is_resumed(host, verb, layout):
    as_released(host, "failed", "7g.80gb@0", "-pl", 300)
    scheduler = Scheduler(host)
    host.run(*scheduler.declared["drain_command"], check=True)
    assert converge(host, WANTED | scheduler.declared, verb=verb)["status"] == "changed"
    assert (placed(host), scheduler.drained) == (layout, False)


def test_a_reboot_that_the_released_version_staged_is_made_and_costs_no_layout(host):
    as_released(host, "staged", "3g.40gb@4", "-e", 0)
    assert converge(host, {"ecc_enabled": False, "allow_reboot": True})["status"] == "changed"
    assert (modes(host, "ecc"), placed(host)) == (["Disabled, Disabled"], ["3g.40gb@4"])


def test_an_open_and_a_finished_change_of_the_released_version_are_two(host):
    as_released(host, "staged", "7g.80gb@0", "-e", 0)
    install(host, "last_change.json", RELEASED / "set_up")
    assert converge(host, {"rollback_changes": 2}, verb="rollback")["status"] == "changed"
    assert (modes(host, "ecc"), placed(host)) == (["Enabled, Enabled"], ["3g.40gb@4"])


def test_two_changes_of_version_0_2_0_with_a_reboot_are_rolled_back(host):
    host.run("nvidia-smi", "-e", 0, check=True)
    for sample in (RELEASED / "rebooted_by_0.2.0").iterdir():
        install(host, sample.name, sample.parent)
    reboot(host)
    assert (modes(host, "ecc"), query(host, "power.limit")) == (["Disabled, Disabled"], ["300.00 W"])
    assert converge(host, {"rollback_changes": 2, "allow_reboot": True}, verb="rollback")["status"] == "changed"
    assert (modes(host, "ecc"), query(host, "power.limit")) == (["Enabled, Enabled"], ["350.00 W"])
