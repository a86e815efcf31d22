"""gpu_maintain.yml, apart from packages."""

import json

import pytest
from support.mig import query
from support.modules import run_playbook
from support.sweeps import at_every_write
from support.turns import Scheduler, converge, dying_at, reboots
from support.upkeep import maintain, stored

pytestmark = pytest.mark.slow
ALWAYS = {"maintain_reboot": "always", "allow_reboot": True}


def flag(host):
    (host.root / "run").mkdir(exist_ok=True)
    (host.root / "run/reboot-required.pkgs").write_text("libc6\n")
    (host.root / "run/reboot-required").touch()


def test_a_host_that_needs_nothing_is_left_alone_whatever_a_setup_would_do(fleet):
    host = fleet.light("h=generic")
    assert (maintain(host, {"ecc_enabled": False, "allow_reboot": True})["status"], host.log()) == ("ok", [])


def test_the_layout_and_settings_come_back_after_the_reboot_recorded_or_not(fleet):
    host = fleet.light("h=generic,gpus=h100-80gb-pcie*2")
    scheduler = Scheduler(host)
    converge(host, {"mig_layout": [{"gpus": 0, "profiles": {"3g": 2}}]})
    for arguments in (("-pm", "1"), ("-i", "1", "-pl", "300")):
        host.run("nvidia-smi", *arguments, check=True)
    outcome = maintain(host, scheduler.declared | ALWAYS)
    assert (outcome["status"], reboots(host), scheduler.drained) == ("changed", 1, False), outcome["msg"]
    assert (query(host, "power.limit")[1], host.run("nvidia-smi", "-L").stdout.count("MIG 3g")) == ("300.00 W", 2)


def test_a_host_that_is_sick_after_its_reboot_stays_drained_and_gets_no_second_one(fleet):
    host = fleet.light("h=aws-g4dn")
    scheduler = Scheduler(host)
    host.inject("cuda-error")
    for _ in range(2):
        outcome = maintain(host, scheduler.declared | ALWAYS)
        assert (outcome["status"], outcome["halts"], scheduler.drained, reboots(host)) == ("failed", True, True, 1)
    host.inject("clear")
    assert (maintain(host, scheduler.declared | ALWAYS)["status"], scheduler.drained, reboots(host)) == (
        "changed",
        False,
        1,
    )


def test_an_owed_reboot_is_reported_and_waits_for_consent_and_for_jobs(fleet):
    host = fleet.light("h=aws-g4dn")
    flag(host)
    for outcome in (converge(host, {}, verb="audit"), maintain(host, {})):
        assert (outcome["status"], "the update of libc6" in outcome["msg"]) == ("reboot_required", True)
    assert converge(host, {"allow_reboot": True})["status"] == "ok"
    host.inject("busy", gpu=0)
    assert (maintain(host, {"allow_reboot": True})["status"], reboots(host)) == ("deferred", 0)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ({"maintain_reboot": "always"}, "set gpu_allow_reboot"),
        ({"maintain_reboot": True}, "Use one of: needed, always"),
        ({"maintain_upgrade": "yes"}, "Use one of: none, security, all"),
        ({"maintain_kernel": "latest"}, "as `uname -r` prints it"),
        ({"maintain_upgrade": " All "}, "needs apt or dnf"),
    ],
)
def test_bad_input_is_refused(fleet, declared, cause):
    outcome = maintain(fleet.light("h=aws-g4dn"), declared)
    assert (outcome["status"], cause in outcome["msg"]) == ("refused", True), outcome["msg"]


def test_a_change_that_a_setup_left_unfinished_is_not_taken_over(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("cuda-error")
    assert converge(host, {"settings": {"power_limit": 60}})["status"] == "failed"
    outcome = maintain(host, ALWAYS)
    assert (outcome["status"], outcome["rollout"], reboots(host)) == ("refused", "blocks", 0)


def test_a_rollback_after_a_maintenance_does_not_reach_back_to_the_setup_before_it(fleet):
    host = fleet.light("h=aws-g4dn")
    converge(host, {"settings": {"power_limit": 60}})
    maintain(host, ALWAYS)
    assert (converge(host, {}, verb="rollback")["status"], query(host, "power.limit")) == ("ok", ["60.00 W"])
    assert converge(host, {"rollback_changes": 2}, verb="rollback")["status"] == "changed"
    assert query(host, "power.limit") == ["70.00 W"]


@at_every_write(6)
def test_a_turn_that_is_cut_off_at_any_write_is_finished_with_one_reboot(fleet, step):
    for nth in range(step, 100, step):
        host = fleet.light(f"h{nth}=aws-g4dn")
        scheduler = Scheduler(host)
        wanted = scheduler.declared | ALWAYS
        if maintain(host, wanted, at_write=dying_at(nth))["status"] != "killed":
            break
        assert (nth, maintain(host, wanted)["status"], reboots(host), scheduler.drained) == (nth, "changed", 1, False)
        assert stored(host, "change") is None
    assert 8 < nth < 100 - step


@pytest.mark.exhaustive
def test_tasks_have_a_canary_a_failure_stops_them_and_a_rerun_takes_the_hosts_that_are_left(fleet):
    hosts = fleet.light("a=aws-g4dn", "b=aws-g4dn", "c=aws-g4dn")
    schedulers = {host.name: Scheduler(host) for host in hosts}
    seen, tasks = fleet.folder / "seen", fleet.folder / "firmware.yml"
    note = {"ansible.builtin.shell": f"echo {{{{ inventory_hostname }}}} >>{seen}"}

    def run(*options, **variables):
        seen.write_text("")
        variables = {"gpu_tasks_before": str(tasks), "gpu_batch_size": 1} | variables
        of_hosts = {name: each.variables for name, each in schedulers.items()}
        return run_playbook(fleet, *options, playbook="gpu_maintain.yml", hosts=of_hosts, **variables)

    missing = run()
    assert (set(missing.statuses.values()), "gpu_tasks_before cannot be read" in missing.output) == ({"refused"}, True)
    tasks.write_text(json.dumps([{"ansible.builtin.fail": {}, "when": "inventory_hostname == broken"}, note]))
    assert "Run without tags" in run("--tags", "mig").output
    assert run(broken="b").statuses == {"a": "changed", "b": "failed", "c": "not_started"}
    assert [each.drained for each in schedulers.values()] == [False, True, False]

    assert (run(broken="c").statuses, seen.read_text()) == ({"a": "ok", "b": "changed", "c": "failed"}, "b\n")

    # Those that ran the file have not run its next edition.
    tasks.write_text(json.dumps([note]))
    assert (set(run().statuses.values()), seen.read_text()) == ({"changed"}, "c\na\nb\n")
    again = run(gpu_batch_size=3)
    assert (set(again.statuses.values()), "as the canary for tasks on Tesla T4" in again.output) == ({"changed"}, True)
