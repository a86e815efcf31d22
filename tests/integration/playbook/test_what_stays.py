"""A layout or setting that a request does not change outlasts the change, its reboot and its rollback."""

import pytest
from support.mig import modes, placed, query, split
from support.modules import run_module
from support.sweeps import further
from support.turns import CutOff, Scheduler, converge, reboot, reboots

pytestmark = pytest.mark.slow
H100, A100 = "h=generic,gpus=h100-80gb-pcie", "h=generic,gpus=a100-80gb"
ECC_OFF, MODE_ALONE = {"ecc_enabled": False, "allow_reboot": True}, {"mig_layout": [{"enabled": True}]}
HALVES = {"mig_layout": [{"gpus": 0, "profiles": {"3g": 2}}]}


def by_hand(host, *commands):
    for command in commands:
        host.run("nvidia-smi", *command.split(), check=True)


def cut_off_after_the_reboot(host, declared):
    def leave(_request):
        if reboots(host):
            raise CutOff

    assert converge(host, declared, before=leave)["status"] == "killed"


def test_declaring_the_mode_alone_leaves_the_recorded_instances(fleet):
    host = fleet.light(H100)
    converge(host, HALVES)
    assert converge(host, MODE_ALONE)["status"] == "ok"
    reboot(host)
    assert placed(host) == ["3g.40gb@0", "3g.40gb@4"]


@pytest.mark.parametrize("instance", ["3g.40gb@0", "3g.40gb@4"])
def test_an_instance_that_meets_the_layout_keeps_its_place_through_our_reboot(fleet, instance):
    host = fleet.light(H100)
    split(host, 0, instance)
    assert converge(host, ECC_OFF | {"mig_layout": [{"profiles": {"3g": 1}}]})["status"] == "changed"
    assert placed(host) == [instance]


def test_clocks_that_are_left_alone_come_back_after_our_reboot(fleet):
    host = fleet.light(H100)
    by_hand(host, "-pm 1", f"-ac {query(host, 'clocks.max.memory')[0].split()[0]},1200")
    converge(host, ECC_OFF | {"settings": {"application_clocks": "recommended"}})
    assert (reboots(host), query(host, "clocks.applications.graphics")) == (1, ["1200 MHz"])


def test_a_rollback_of_ecc_leaves_instances_that_were_made_since(fleet):
    host = fleet.light(H100)
    split(host, 0)
    converge(host, ECC_OFF | MODE_ALONE)
    split(host, 0, "3g.40gb@4")
    assert converge(host, {"allow_reboot": True}, verb="rollback")["status"] == "changed"
    assert (modes(host, "ecc"), placed(host)) == (["Enabled, Enabled"], ["3g.40gb@4"])


def test_a_rollback_brings_back_what_was_made_while_the_change_waited_for_its_reboot(fleet):
    host = fleet.light(H100)
    converge(host, {"ecc_enabled": False})
    split(host, 0, "3g.40gb@4")
    converge(host, {"ecc_enabled": False, "mig_layout": [{"profiles": {"7g": 1}}]})
    converge(host, {"allow_reboot": True}, verb="rollback")
    assert (modes(host, "ecc"), placed(host)) == (["Enabled, Enabled"], ["3g.40gb@4"])


def test_a_host_is_not_resumed_without_what_was_made_while_its_change_waited(fleet):
    host, jobs = fleet.light(H100), []
    scheduler = Scheduler(host)
    drained = scheduler.declared | {"busy_timeout": 0}
    converge(host, drained | {"ecc_enabled": False})
    split(host, 0, "3g.40gb@4")

    def start_a_job(_request):
        if reboots(host) and not jobs:
            jobs.append(host.inject("busy", gpu=0))

    assert (converge(host, drained | ECC_OFF, before=start_a_job)["status"], scheduler.drained) == ("failed", True)
    host.inject("idle")
    assert (converge(host, drained | ECC_OFF)["status"], placed(host)) == ("changed", ["3g.40gb@4"])


@pytest.mark.parametrize(
    ("later", "state"),
    [
        ({}, (["3g.40gb@4"], ["250.00 W"])),
        ({"mig_layout": [{"enabled": False}], "settings": {"power_limit": "default"}}, ([], ["350.00 W"])),
    ],
)
def test_the_run_after_a_cut_off_plans_to_put_back_and_still_meets_its_own_request(fleet, later, state):
    host = fleet.light(H100)
    split(host, 0, "3g.40gb@4")
    by_hand(host, "-pm 1", "-pl 250")
    cut_off_after_the_reboot(host, ECC_OFF)
    assert any("put back" in step["summary"] for step in run_module(host, "plan_info", **ECC_OFF, **later)["steps"])
    ended = converge(host, ECC_OFF | later)
    assert (ended["status"], (placed(host), query(host, "power.limit"))) == ("changed", state), ended["msg"]


def test_what_a_cut_off_run_was_to_replace_comes_back_once_nobody_asks_for_that(fleet):
    host = fleet.light(H100)
    split(host, 0, "3g.40gb@4")
    by_hand(host, "-pm 1", "-pl 250")
    cut_off_after_the_reboot(host, ECC_OFF | HALVES | {"settings": {"power_limit": 300}})
    assert converge(host, ECC_OFF)["status"] == "changed"
    assert (placed(host), query(host, "power.limit")) == (["3g.40gb@4"], ["250.00 W"])


def test_what_comes_back_after_a_cut_off_can_still_refuse_the_request(fleet):
    host = fleet.light(A100)
    by_hand(host, "-pm 1", "-c 3")
    cut_off_after_the_reboot(host, ECC_OFF)
    assert ("exclusive_process" in converge(host, ECC_OFF | HALVES)["msg"], placed(host)) == (True, [])
    assert converge(host, ECC_OFF | HALVES | {"settings": {"compute_mode": "default"}})["status"] == "changed"


def test_instances_come_back_on_a_host_that_the_gpu_operator_has_handed_over(fleet):
    host = fleet.light(H100)
    split(host, 0, "3g.40gb@0")
    (host.root / "run/nvidia/validations").mkdir(parents=True)
    assert converge(host, ECC_OFF | MODE_ALONE | {"mig_ignore_gpu_operator": True})["status"] == "changed"
    assert placed(host) == ["3g.40gb@0"]


@pytest.mark.parametrize(
    ("setting", "title"),
    [
        ({"power_limit": 300}, "power limit"),
        ({"locked_clocks": 1200}, "locked clocks"),
        ({"compute_mode": "exclusive_process"}, "compute mode"),
    ],
)
def test_persistence_mode_goes_off_only_with_the_settings_that_need_it(fleet, setting, title):
    host, off = fleet.light(H100), {"persistence_mode": False}
    converge(host, {"settings": setting})
    writes, ended = len(host.log()), converge(host, {"settings": off})
    assert (ended["status"], f"would lose its {title}" in ended["msg"], len(host.log())) == ("refused", True, writes)
    assert converge(host, {"settings": off | dict.fromkeys(setting, "default")})["status"] == "changed"
    reboot(host)
    assert query(host, "persistence_mode") == ["Disabled"]


def test_a_recorded_setting_does_not_turn_persistence_mode_on_again(fleet):
    host = fleet.light(H100)
    converge(host, {"settings": {"power_limit": 300}})
    by_hand(host, "-pl 350")
    assert converge(host, {"settings": {"persistence_mode": False}})["status"] == "changed"
    reboot(host)
    assert query(host, "persistence_mode") == ["Disabled"]


def test_a_rollback_leaves_persistence_mode_on_for_a_limit_that_was_set_since(fleet):
    host = fleet.light(H100)
    converge(host, {"settings": {"locked_clocks": 1200}})
    by_hand(host, "-pl 250")
    assert (converge(host, {}, verb="rollback")["status"], query(host, "power.limit")) == ("changed", ["250.00 W"])


@pytest.mark.parametrize("spec", [A100, "h=aws-p4d"])
def test_an_ampere_gpu_must_give_up_exclusive_mode_before_it_is_sliced(fleet, spec):
    host, wanted = fleet.light(spec), HALVES | {"allow_reboot": True}
    exclusive = {"settings": {"gpus": 0, "power_limit": 300, "compute_mode": "exclusive_process"}}
    converge(host, exclusive)
    writes = len(host.log())
    for request in (wanted, wanted | exclusive):
        ended = converge(host, request)
        assert (ended["status"], "exclusive_process" in ended["msg"], len(host.log())) == ("refused", True, writes)
    assert converge(host, wanted | {"settings": {"gpus": 0, "compute_mode": "default"}})["status"] == "changed"
    assert (reboot(host).returncode, len(placed(host)), query(host, "power.limit")[0]) == (0, 2, "300.00 W")


def test_a_setting_that_is_refused_at_boot_does_not_cost_the_others(fleet):
    host = fleet.light(A100)
    converge(host, {"settings": {"power_limit": 300, "compute_mode": "exclusive_process"}})
    by_hand(host, "-mig 1")
    assert (reboot(host).returncode, query(host, "power.limit")) == (1, ["300.00 W"])


@pytest.mark.parametrize("changes", [further(1), 2])
@pytest.mark.parametrize("spec", [H100, A100])
def test_a_rollback_keeps_what_was_recorded_for_boot_though_the_last_boot_did_not_restore_it(fleet, spec, changes):
    host = fleet.light(spec)
    converge(host, HALVES | {"allow_reboot": True, "settings": {"power_limit": 240}})
    host.reboot()
    for profile, watts in (("7g", 220), ("4g", 230))[:changes]:
        wanted = {"mig_layout": [{"profiles": {profile: 1}}], "settings": {"power_limit": watts}}
        assert converge(host, wanted)["status"] == "changed"
    undo = {"rollback_changes": changes}
    assert [converge(host, undo, verb="rollback")["status"] for _ in range(2)] == ["changed", "ok"]
    assert placed(host) == []
    reboot(host)
    assert (placed(host), query(host, "power.limit")) == (["3g.40gb@0", "3g.40gb@4"], ["240.00 W"])
