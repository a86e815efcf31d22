"""Modules and roles in an operator's own play pass the same gates as the playbooks."""

import json

import pytest
from support.mig import placed
from support.modules import run_module, run_playbook
from support.roles import run_roles, start_agent
from support.turns import Scheduler, WatchedLink, converge, reboots
from support.upkeep import maintain, stored
from support.workloads import files_of

HALVES = [{"profiles": {"3g": 2}}]
POWER = [{"power_limit": 300}]
REBOOTING = {"ecc_enabled": False, "allow_reboot": True}
CLEAR = {"node": "h", "is_drained": True}


@pytest.fixture
def host(fleet):
    return fleet.light("h=lambda-h100-pcie")


def drain_role(link, state):
    """The stages of the gpu_drain role."""
    reply = {"progress": {"next": "recall"}}
    while not reply.get("failed") and (stage := reply["progress"]["next"]):
        reply = link.call("drain", stage=stage, state=state, inventory_name="h", progress=reply["progress"])
    return reply


def fail_maintenance(host, declared):
    """Its reboot is ordered, and the run is cut off."""
    declared = declared | {"maintain_reboot": "always", "allow_reboot": True}
    cut = lambda what: "die" if reboots(host) else None  # noqa: E731
    assert maintain(host, declared, at_write=cut)["status"] == "killed"


@pytest.mark.parametrize("check", [False, True])
def test_a_held_host_keeps_its_gpus_as_they_are_and_still_gets_its_files(host, check):
    assert converge(host, {"hold": "technician has the lid off"})["status"] == "held"
    for name, options in (("mig", {"layout": HALVES}), ("ecc", {"enabled": False}), ("settings", {"settings": POWER})):
        result = run_module(host, name, check=check, **options)
        assert (result["status"], "lid off" in result["msg"], result["changed"]) == ("refused", True, False)
    assert host.log() == []
    assert not run_module(host, "ecc", check=check, enabled=True)["failed"]
    assert run_module(host, "handover", check=check, environment_enabled=True)["changed"]


def test_an_unfinished_maintenance_refuses_a_change_a_reboot_and_a_benchmark(host):
    fail_maintenance(host, {})
    host.run("nvidia-smi", "-e", "0", check=True)
    results = [run_module(host, "settings", settings=POWER), run_module(host, "benchmark")]
    results.append(WatchedLink(host, REBOOTING).call("reboot", run="role"))
    assert [(each["status"], "gpu_maintain" in each["msg"]) for each in results] == [("refused", True)] * 3
    assert reboots(host) == 1


@pytest.mark.parametrize("agent", ["slurmd", "kubelet"])
def test_a_module_interrupts_a_schedulers_node_only_on_its_callers_word(host, agent):
    start_agent(host, agent)
    for check in (True, False):
        result = run_module(host, "mig", layout=HALVES, check=check)
        assert (result["status"], agent in result["msg"], "allow_interrupt" in result["msg"]) == ("refused", True, True)
    assert host.log() == []
    assert run_module(host, "settings", settings=POWER)["changed"]
    assert run_module(host, "mig", layout=HALVES, allow_interrupt="yes")["changed"]
    assert not run_module(host, "mig", layout=HALVES, allow_interrupt=False)["failed"]


def test_the_reboot_role_needs_a_clear_look_and_leaves_a_waiting_change_its_claim(host):
    scheduler = Scheduler(host)
    link = WatchedLink(host, REBOOTING | scheduler.declared)
    host.run("nvidia-smi", "-e", "0", check=True)
    assert link.call("reboot", run="role")["needs_drain"]
    assert "h is in service" in link.call("reboot", run="role", look={"node": "h"})["msg"]
    assert "still has job 7" in link.call("reboot", run="role", look=CLEAR | {"jobs": ["job 7"]})["warnings"][0]

    scheduler.set_jobs("job 7\n")
    assert converge(host, link.declared | {"drain_keep": True, "busy_timeout": 0})["status"] == "deferred"
    boot_id = link.call("reboot", run="role", look=CLEAR)["boot_id"]
    assert "about to reboot" in drain_role(link, "resumed")["msg"]
    link.await_reboot(boot_id, 10)
    assert link.call("reboot", run="role")["rebooted"]
    assert ([each["kind"] for each in link.call("plan")["claims"]], scheduler.drained) == (["change"], True)


def test_the_drain_role_and_a_waiting_change_each_end_only_their_own_claim(host):
    scheduler = Scheduler(host)
    wanted = scheduler.declared | {"mig_layout": HALVES, "drain_keep": True, "busy_timeout": 0}
    link = WatchedLink(host, scheduler.declared)
    scheduler.set_jobs("job 7\n")
    assert converge(host, wanted)["status"] == "deferred"
    scheduler.set_jobs("")
    drain_role(link, "drained")
    kept_out = drain_role(link, "resumed")
    assert (kept_out["changed"], "gpu_setup" in kept_out["msg"], scheduler.drained) == (True, True, True)

    drain_role(link, "drained")
    assert (converge(host, wanted)["status"], scheduler.drained) == ("changed", True)
    assert (drain_role(link, "resumed")["changed"], scheduler.drained) == (True, False)
    before = files_of(host)
    assert (drain_role(link, "resumed")["changed"], files_of(host)) == (False, before)


def test_a_hold_that_comes_after_the_health_check_keeps_the_node_out(host):
    scheduler = Scheduler(host)

    def hold(request):
        if request["details"]["stage"] == "resume":
            assert converge(host, scheduler.declared | {"hold": "fan"})["status"] == "held"

    drain_role(WatchedLink(host, scheduler.declared), "drained")
    result = drain_role(WatchedLink(host, scheduler.declared, before=hold), "resumed")
    assert ("fan" in result["msg"], scheduler.drained, stored(host, "drain")["kept"]) == (True, True, False)
    assert not [step for step in result["steps"] if step["summary"].startswith("resume")]


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_role_asks_the_scheduler_only_for_what_would_interrupt(fleet):
    names = ("serving", "drained", "delegated", "busy", "silent", "unchanged", "none")
    hosts = dict(zip(names, fleet.light(*(f"{name}=lambda-h100-pcie" for name in names)), strict=True))
    schedulers = {name: Scheduler(host) for name, host in hosts.items()}
    own = {name: each.variables for name, each in schedulers.items()}
    for name in ("drained", "delegated", "busy"):
        (hosts[name].root / "var/closed").touch()
    schedulers["busy"].set_jobs("job 7\n")
    for name in ("silent", "unchanged"):
        own[name]["gpu_drain_status_command"] = ["sh", "-c", "exit 3"]
    own["delegated"]["gpu_drain_delegate"] = "localhost"
    own["none"] = {"gpu_drain_method": "none"}
    start_agent(hosts["none"], "slurmd")
    run_module(hosts["unchanged"], "mig", layout=HALVES)

    results = run_roles(fleet, "gpu_mig", hosts=own, gpu_mig_layout=HALVES)
    ended = {name: each.get("status", each["changed"]) for name, each in results.items()}
    assert ended == dict(zip(names, ("refused", True, True, "deferred", "refused", False, True), strict=True))
    assert "serving is in service" in results["serving"]["msg"]
    assert [name for name, host in hosts.items() if not host.log()] == ["serving", "busy", "silent"]
    assert [stored(host, "drain") for host in hosts.values()] == [None] * len(hosts)


@pytest.mark.slow
def test_a_play_that_drains_changes_and_resumes_returns_only_healthy_hosts(fleet):
    hosts = fleet.light(*(f"{name}=lambda-h100-pcie" for name in ("excused", "sick")))
    schedulers = [Scheduler(host) for host in hosts]
    own = {host.name: each.variables for host, each in zip(hosts, schedulers, strict=True)}
    own["sick"]["gpu_drain_delegate"] = "localhost"
    own["excused"]["gpu_health_ignore"] = ["slowdown"]
    for host in hosts:
        host.inject("slowdown", gpu=0, cause="thermal")
    play = ("gpu_drain", "gpu_mig", ("gpu_drain", {"gpu_drain_state": "resumed"}))

    before = files_of(hosts[0])
    foreseen = run_roles(fleet, *play[:2], options=("--check", "--limit=excused"), hosts=own, gpu_mig_layout=HALVES)
    assert (foreseen["excused"]["changed"], files_of(hosts[0])) == (True, before)

    results = run_roles(fleet, *play, hosts=own, gpu_mig_layout=HALVES)
    assert [each.drained for each in schedulers] == [False, True]
    assert (results["sick"]["status"], "not healthy" in results["sick"]["msg"]) == ("failed", True)
    assert (stored(hosts[1], "hold")["by"], stored(hosts[1], "drain")["kept"]) == ("health", False)


@pytest.mark.exhaustive
@pytest.mark.slow
def test_a_module_in_the_operators_tasks_may_do_what_its_turn_may(fleet):
    hosts = fleet.light("released=lambda-h100-pcie", "undrained=lambda-h100-pcie")
    scheduler = Scheduler(hosts[0])
    for host in hosts:
        start_agent(host, "sbatchd")
    assert converge(hosts[0], scheduler.declared | {"hold": "firmware"})["status"] == "held"
    own = {"released": scheduler.variables | {"gpu_hold": False}, "undrained": {"gpu_drain_method": "none"}}
    (tasks := fleet.folder / "own.yml").write_text(json.dumps([{"gpufleet.nvidia.mig": {"layout": HALVES}}]))
    run = run_playbook(fleet, playbook="gpu_maintain.yml", hosts=own, gpu_tasks_before=str(tasks))
    assert (set(run.statuses.values()), [len(placed(host)) for host in hosts]) == ({"changed"}, [2, 2]), run.output
