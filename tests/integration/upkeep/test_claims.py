"""Verbs that meet on one node: who may go ahead, and that only the end of the last claim returns it."""

import json

import pytest
from support.mig import modes, query
from support.turns import CutOff, Scheduler, WatchedLink, converge, once, reboots
from support.upkeep import REPAIRING, remedies_made, stored

pytestmark = pytest.mark.slow
ECC_OFF = {"ecc_enabled": False, "allow_reboot": True}
POWER = {"settings": {"power_limit": 60}}
DRAINING = {"drain_keep": True, "busy_timeout": 0}
FLASH = {"tasks_before": "flash.yml", "tasks_after": "check.yml"}


class Node:
    def __init__(self, host):
        self.host, self.scheduler = host, Scheduler(host)

    def run(self, verb, declared=None, **how):
        return converge(self.host, self.scheduler.declared | (declared or {}), verb=verb, **how)

    def ends(self, verb, declared=None, **how):
        """The status, the claims that are left, and whether the node is drained."""
        outcome = self.run(verb, declared, **how)
        return outcome["status"], [each["kind"] for each in outcome["claims"]], self.scheduler.drained

    def resume_by_hand(self):
        self.host.run(*self.scheduler.declared["drain_resume_command"], check=True)


@pytest.fixture
def node(fleet):
    return Node(fleet.light("h=aws-g4dn"))


def succeed(_path):
    return None


def die(_path):
    raise CutOff


def test_nothing_returns_a_node_while_its_firmware_is_flashed_or_after_that_has_failed(node):
    def flash(_path):
        assert node.ends("setup") == ("refused", ["maintenance"], True)
        for verb in ("maintain", "rollback"):
            assert node.ends(verb, FLASH, sees_other_runs=True) == ("deferred", ["maintenance"], True)
        return "The flash failed."

    assert node.ends("maintain", FLASH, tasks=flash) == ("failed", ["maintenance"], True)
    assert node.ends("setup", POWER) == ("refused", ["maintenance"], True)
    assert "gpu_tasks_after and gpu_tasks_before" in node.run("maintain")["msg"]
    assert node.ends("maintain", FLASH, tasks=succeed) == ("changed", [], False)


def test_a_rollback_gives_up_a_maintenance_whose_controller_has_gone(node):
    assert node.run("maintain", FLASH, tasks=die)["status"] == "killed"
    assert node.ends("rollback") == ("changed", [], False)


def test_the_tasks_after_a_change_are_owed_once_those_before_it_have_run(node):
    ran = []

    def start_a_job(path):
        ran.append(path)
        node.host.inject("busy", gpu=0)

    wanted = POWER | {"busy_timeout": 0}
    assert node.ends("setup", wanted | FLASH, tasks=start_a_job) == ("deferred", ["change"], True)
    node.host.inject("idle")
    assert node.ends("setup", wanted) == ("refused", ["change"], True)
    assert node.ends("setup", wanted | {"tasks_after": "check.yml"}, tasks=ran.append) == ("changed", [], False)
    assert ran == ["flash.yml", "check.yml"]


def test_a_node_that_got_a_job_during_the_tasks_is_not_rebooted(node):
    def lose_the_drain(_path):
        node.resume_by_hand()
        node.scheduler.set_jobs("job 7\n")

    wanted = {"tasks_before": "flash.yml", "maintain_reboot": "always", "allow_reboot": True, "busy_timeout": 0}
    assert (node.ends("maintain", wanted, tasks=lose_the_drain), reboots(node.host)) == (
        ("deferred", ["maintenance"], True),
        0,
    )


@pytest.mark.parametrize("standing", [{}, {"hold": False}], ids=["", "a release in the inventory"])
def test_a_hold_that_comes_during_the_tasks_stops_the_reboot(node, standing):
    def hold_it(_path):
        assert node.run("setup", {"hold": "technician has the lid off"})["status"] == "held"

    ended = node.ends("setup", ECC_OFF | standing | {"tasks_before": "flash.yml"}, tasks=hold_it)
    assert (ended, reboots(node.host)) == (("held", ["hold", "change"], True), 0)


def test_a_second_hold_stands_beside_the_first(node):
    node.run("setup", {"hold": "technician has the lid off"})
    outcome = node.run("setup", {"hold": "noisy fan"})
    assert [each["reason"] for each in outcome["claims"]] == ["technician has the lid off", "noisy fan"]
    assert stored(node.host, "hold")["reason"] == "technician has the lid off"
    released = node.run("setup", {"hold": False})
    assert [step["summary"].rpartition(": ")[2] for step in released["steps"] if step["resource"] == "hold"] == [
        "technician has the lid off",
        "noisy fan",
    ]
    assert not node.scheduler.drained


def test_a_rejected_host_is_released_only_with_a_waiver(node):
    node.run("setup", {"hold": "new"})
    rejection = {"reason": "its burn failed", "by": "acceptance", "since": 1.0}
    (node.host.root / "var/lib/gpufleet/hold.json").write_text(
        json.dumps(stored(node.host, "hold") | {"others": [rejection]})
    )
    outcome = node.run("setup", {"hold": False})
    assert (outcome["status"], outcome["sick"], "its burn failed" in outcome["msg"]) == ("held", True, True)
    assert node.ends("setup", POWER | {"hold": False}) == ("changed", ["hold", "rejection"], True)
    assert node.ends("setup", {"hold": False, "accept_waive": True}) == ("changed", [], False)


def fail_its_health_check(node, wanted=POWER):
    node.host.inject("ecc-errors", gpu=0)
    assert node.ends("setup", wanted) == ("failed", ["sickness", "change"], True)


def test_a_host_that_failed_its_changes_health_check_is_repaired_and_then_finished(node):
    fail_its_health_check(node)
    assert node.ends("repair", REPAIRING) == ("changed", ["change"], True)
    assert node.ends("maintain") == ("refused", ["change"], True)
    assert (node.ends("setup", POWER), query(node.host, "power.limit")) == (("changed", [], False), ["60.00 W"])


def test_a_rollback_leaves_such_a_host_sick_and_in_nobodys_way(node):
    fail_its_health_check(node)
    assert (node.ends("rollback"), query(node.host, "power.limit")) == (("failed", ["sickness"], True), ["70.00 W"])
    waiting = node.run("setup", POWER)
    assert (waiting["status"], waiting["sick"], waiting["halts"]) == ("held", True, False)
    assert node.ends("repair", REPAIRING) == ("changed", [], False)


def test_a_run_that_is_deferred_does_not_return_a_node_that_an_earlier_one_left_unfit(node):
    node.host.inject("busy", gpu=0)
    wanted = ECC_OFF | {"busy_timeout": 1}
    assert node.ends("setup", wanted | {"drain_keep": True}) == ("deferred", ["change"], True)
    node.host.inject("ecc-errors", gpu=0)
    assert node.ends("setup", wanted) == ("deferred", ["change"], True)


@pytest.mark.parametrize("verb", ["setup", "repair"])
def test_an_ignored_check_reaches_the_monitor_of_a_host_that_is_out(node, verb):
    node.host.inject("ecc-errors", gpu=0)
    checks = [each["check"] for each in node.run("repair")["findings"] if each["status"] == "failure"]
    settings = node.host.root / "etc/gpufleet/monitor.json"
    settings.parent.mkdir(parents=True, exist_ok=True)
    settings.write_text(json.dumps({"format": 1, "health_ignore": [], "drain": {}}))
    assert node.run(verb, {"health_ignore": checks})["changed"]
    assert (json.loads(settings.read_text())["health_ignore"], node.scheduler.drained) == (checks, verb == "setup")


def test_an_audit_fails_a_sick_host_until_an_operator_holds_it(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("ecc-errors", gpu=0)
    checks = [each["check"] for each in converge(host, {}, verb="audit")["findings"] if each["status"] == "failure"]
    assert converge(host, {"health_ignore": checks}, verb="audit")["status"] == "ok"
    repair = converge(host, {}, verb="repair")
    assert (repair["status"], repair["sick"]) == ("held", True)
    assert any("Nothing keeps work off it" in each["message"] for each in repair["findings"])
    assert converge(host, {}, verb="audit")["status"] == "unhealthy"
    converge(host, {"hold": "waiting for a new GPU"})
    audit = converge(host, {}, verb="audit")
    assert (audit["status"], audit["sick"]) == ("held", False)


def test_a_repair_resets_no_gpu_that_its_approved_plan_lacks(fleet):
    node = Node(fleet.light("h=generic,gpus=t4*2"))
    node.host.inject("ecc-errors", gpu=0)

    break_another = node.scheduler.during_the_wait(lambda: node.host.inject("ecc-errors", gpu=1))
    outcome = node.run("repair", {"allow_reload": True}, approved=True, before=break_another)
    assert (outcome["status"], remedies_made(node.host), node.scheduler.drained) == ("refused", [], True)


def test_the_plan_of_a_repair_shows_what_its_reboot_brings_and_an_approved_one_gains_nothing(node):
    node.host.inject("ecc-errors", gpu=0)
    stage_ecc = once("hold.json", lambda: node.host.run("nvidia-smi", "-e", 0, check=True) and None)
    outcome = node.run("repair", {"allow_reboot": True}, approved=True, at_write=stage_ecc)
    assert (outcome["status"], reboots(node.host)) == ("refused", 0)
    outcome = node.run("repair", {"allow_reboot": True}, approved=True)
    assert "the reboot also turns ECC off, which is pending" in [step["summary"] for step in outcome["steps"]]
    assert (outcome["status"], modes(node.host, "ecc")) == ("changed", ["Disabled, Disabled"])


def test_a_rollback_that_is_deferred_gives_up_nothing(node):
    node.run("maintain", FLASH, tasks=lambda _path: "The flash failed.")
    node.scheduler.set_jobs("job 7\n")
    assert node.ends("rollback", FLASH | {"busy_timeout": 0}) == ("deferred", ["maintenance"], True)
    assert "that work has not succeeded" in node.run("maintain")["msg"]


def test_a_repair_leaves_a_node_draining_for_its_maintenance(node):
    node.scheduler.set_jobs("job 7\n")
    assert node.ends("maintain", FLASH | DRAINING) == ("deferred", ["maintenance"], True)
    node.scheduler.set_jobs("")
    node.host.inject("ecc-errors", gpu=0)
    assert node.ends("repair", REPAIRING) == ("changed", ["maintenance"], True)
    assert node.ends("maintain", FLASH, tasks=succeed) == ("changed", [], False)


def test_a_change_that_drains_for_its_reboot_has_its_claim(node):
    assert node.ends("setup", {"ecc_enabled": False}) == ("reboot_required", [], False)
    node.scheduler.set_jobs("job 7\n")
    assert node.ends("setup", ECC_OFF | DRAINING) == ("deferred", ["change"], True)
    node.host.inject("ecc-errors", gpu=0)
    (node.host.root / "var/jobs").unlink()  # The scheduler's silence is not taken for a resume.
    assert node.ends("setup", ECC_OFF | DRAINING) == ("refused", ["change"], True)


def test_a_scheduler_that_is_still_starting_after_the_reboot_is_waited_for(node):
    def silence_the_look(request):
        jobs = node.host.root / "var/jobs"
        is_silent = reboots(node.host) and request["details"].get("stage") in ("confirm", "inspect")
        jobs.unlink(missing_ok=True) if is_silent else jobs.touch()

    wanted = ECC_OFF | {"tasks_after": "check.yml"}
    assert node.ends("setup", wanted, tasks=succeed, before=silence_the_look) == ("changed", [], False)


@pytest.mark.parametrize("name", ["change", "repairs", "last_change", "halt"])
def test_a_damaged_record_keeps_no_sick_host_in_service(node, name):
    path = node.host.root / f"var/lib/gpufleet/{name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("")
    node.host.inject("ecc-errors", gpu=0)
    outcome = node.run("repair", REPAIRING)
    assert (outcome["sick"], path.name in outcome["msg"], node.scheduler.drained) == (True, True, True)
    assert (node.run("setup", {"hold": "bad GPU"})["status"], path.read_text()) == ("held", "")
    path.unlink()
    assert node.ends("repair", REPAIRING | {"hold": False}) == ("changed", [], False)


def test_a_rejected_host_with_a_damaged_record_is_held_for_its_sickness_too(node):
    (folder := node.host.root / "var/lib/gpufleet").mkdir(parents=True, exist_ok=True)
    rejection = {"format": 1, "by": "acceptance", "reason": "slow", "since": 1.0}
    (folder / "hold.json").write_text(json.dumps(rejection))
    (folder / "halt.json").write_text("")
    node.host.inject("ecc-errors", gpu=0)
    status, claims, is_drained = node.ends("repair", REPAIRING)
    assert (status, sorted(claims), is_drained) == ("held", ["rejection", "sickness"], True)
    assert node.run("repair", REPAIRING)["steps"] == []


def test_a_repair_does_not_return_a_host_that_its_reboot_has_cost_gpudirect(fleet):
    node = Node(fleet.light("h=xe9680-h100,driver=535.104.12"))
    node.host.inject("rdma-cards", kind="roce")
    (module := node.host.root / "sys/module/nvidia_peermem").mkdir()
    node.host.inject("xid", gpu=0)

    def lose_it(_request):
        if reboots(node.host) and module.exists():
            module.rmdir()

    for _ in range(2):
        assert node.ends("repair", {"allow_reboot": True}, before=lose_it) == ("held", ["sickness"], True)
    module.mkdir()
    assert node.ends("repair") == ("changed", [], False)


def test_the_role_waits_for_a_driver_that_is_still_starting(node):
    def role(state):
        link, reply = WatchedLink(node.host, node.scheduler.declared), {"progress": {"next": "recall"}}
        while stage := reply["progress"]["next"]:
            reply = link.call("drain", stage=stage, state=state, inventory_name="h", progress=reply["progress"])

    node.host.inject("gpu-operator", seconds=3)
    role("drained")
    node.host.reboot()
    role("resumed")
    assert (stored(node.host, "hold"), node.scheduler.drained) == (None, False)


def test_a_rollback_gives_the_state_from_after_the_wait(node):
    @node.scheduler.during_the_wait
    def set_by_hand():
        for setting in (("-pm", 1), ("-pl", 65)):
            node.host.run("nvidia-smi", *setting, check=True)

    assert node.run("setup", POWER | ECC_OFF, before=set_by_hand)["status"] == "changed"
    assert node.run("rollback", {"allow_reboot": True})["status"] == "changed"
    assert query(node.host, "power.limit") == ["65.00 W"]
