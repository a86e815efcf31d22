"""gpu_hold and gpu_drain_keep."""

import pytest
from support.mig import query
from support.modules import run_playbook
from support.slurm import SlurmNode
from support.sweeps import further
from support.turns import Scheduler, converge
from support.upkeep import REPAIRING, stored

pytestmark = pytest.mark.slow
POWER = {"settings": {"power_limit": 60}}


@pytest.fixture
def node(fleet):
    host = fleet.light("h=aws-g4dn")
    return host, Scheduler(host)


def test_a_hold_waits_for_no_job_outlasts_every_run_and_ends_with_false(node):
    host, scheduler = node
    host.inject("busy", gpu=0)
    scheduler.set_jobs("job 7\n")
    placed = converge(host, scheduler.declared | POWER | {"hold": "Bob's\N{NO-BREAK SPACE}DIMM,  ticket 7\n"})
    assert (placed["status"], placed["changed"], scheduler.drained) == ("held", True, True)
    host.inject("idle")
    scheduler.set_jobs("")
    for verb in ("setup", "audit", "rollback", "maintain", "repair", "benchmark"):
        outcome = converge(host, scheduler.declared | POWER | REPAIRING | {"maintain_reboot": "always"}, verb=verb)
        assert (verb, outcome["status"], scheduler.drained, host.log()) == (verb, "held", True, [])
        assert "Bob's DIMM, ticket 7." in outcome["msg"]
    assert converge(host, scheduler.declared | {"hold": "Bob's DIMM, ticket 7"})["changed"] is False

    for status in ("changed", "ok"):
        outcome = converge(host, scheduler.declared | POWER | {"hold": "No"})
        assert (outcome["status"], scheduler.drained, query(host, "power.limit")) == (status, False, ["60.00 W"])
    assert (stored(host, "hold"), stored(host, "drain")) == (None, None)


def test_a_sick_host_is_not_released(node):
    host, scheduler = node
    converge(host, scheduler.declared | {"hold": "noisy fan"})
    host.inject("xid", gpu=0)
    outcome = converge(host, scheduler.declared | {"hold": False})
    assert (outcome["status"], scheduler.drained, "Xid 79" in outcome["msg"]) == ("held", True, True)
    host.run(*scheduler.declared["drain_resume_command"], check=True)
    patching = scheduler.declared | REPAIRING | {"hold": False, "maintain_reboot": "always"}
    assert (converge(host, patching, verb="maintain")["status"], scheduler.drained, host.log()) == ("held", True, [])
    host.reboot()
    assert (converge(host, scheduler.declared | {"hold": False})["status"], scheduler.drained) == ("changed", False)


def test_a_hold_stops_a_turn_that_is_still_waiting(node):
    host, scheduler = node

    @scheduler.during_the_wait
    def hold_it():
        converge(host, scheduler.declared | {"hold": "technician inside"})

    patching = scheduler.declared | REPAIRING | {"maintain_reboot": "always"}
    outcome = converge(host, patching, verb="maintain", before=hold_it)
    assert (outcome["status"], outcome["halts"], scheduler.drained, host.log()) == ("held", False, True, [])


def test_a_node_that_somebody_resumed_is_taken_out_again(node):
    host, scheduler = node
    converge(host, scheduler.declared | {"hold": "noisy fan"})
    host.run(*scheduler.declared["drain_resume_command"], check=True)
    outcome = converge(host, scheduler.declared)
    assert (outcome["status"], outcome["changed"], scheduler.drained) == ("held", True, True)


@pytest.mark.parametrize("fault", [("hang", {}), ("off-bus", {"gpu": 0}), ("unloaded", {})], ids=lambda each: each[0])
def test_a_host_whose_gpus_do_not_answer_can_be_held(node, fault):
    host, scheduler = node
    host.inject(fault[0], **fault[1])
    assert (converge(host, scheduler.declared | POWER | {"hold": "dead"})["status"], scheduler.drained) == (
        "held",
        True,
    )


def test_a_host_without_gpus_is_not_held(fleet):
    host = fleet.light("h=cpu-only")
    scheduler = Scheduler(host)
    assert (converge(host, scheduler.declared | {"hold": "fan"})["status"], scheduler.drained) == ("skipped", False)


def test_the_reason_reaches_a_command_as_one_argument(node):
    host, scheduler = node
    reason, closed = "$(touch pwned); {node} `id` -x", scheduler.declared["drain_status_command"][-1]
    drain = {"drain_command": ["sh", "-c", 'printf %s "$1" >"$0"', closed, "{reason}"]}
    converge(host, scheduler.declared | drain | {"hold": reason})
    assert host.run("cat", closed).stdout == f"gpufleet hold: {reason}"


@pytest.mark.parametrize(
    ("reason", "cause"),
    [
        ('the "new" GPU', "double quotes"),
        ("two\nlines", "a line break"),
        ("x" * 201, "the limit is 200"),
        (True, "Give the reason"),
        ("yes", "Give the reason"),
        (["a", "b"], "Give the reason"),
    ],
)
def test_a_bad_reason_is_refused_and_changes_nothing(node, reason, cause):
    host, scheduler = node
    outcome = converge(host, scheduler.declared | {"hold": reason})
    assert (outcome["status"], cause in outcome["msg"]) == ("refused", True)
    assert (scheduler.drained, stored(host, "hold")) == (False, None)


def test_a_hold_that_the_scheduler_does_not_take_is_not_recorded(node):
    host, scheduler = node
    outcome = converge(host, scheduler.declared | {"hold": "noisy fan", "drain_command": ["false"]})
    assert (outcome["status"], outcome["halts"]) == ("refused", False)
    assert (stored(host, "hold"), stored(host, "drain")) == (None, None)


@pytest.mark.parametrize("timeout", [0, 1])
def test_a_deferred_host_goes_on_draining_and_a_later_run_finds_it_idle(node, timeout):
    host, scheduler = node
    wanted = scheduler.declared | {"ecc_enabled": False, "allow_reboot": True, "busy_timeout": timeout}
    host.inject("busy", gpu=0)
    for _ in range(2):
        assert (converge(host, wanted | {"drain_keep": True})["status"], scheduler.drained) == ("deferred", True)
    host.inject("idle")
    assert (converge(host, wanted | {"drain_keep": True})["status"], scheduler.drained) == ("changed", False)


def test_a_drain_that_somebody_has_ended_is_not_said_to_go_on(node):
    host, scheduler = node

    @scheduler.during_the_wait
    def resume_it():
        host.run(*scheduler.declared["drain_resume_command"], check=True)

    wanted = scheduler.declared | {"ecc_enabled": False, "allow_reboot": True, "drain_keep": True}
    outcome = converge(host, wanted, before=resume_it)
    assert (outcome["status"], "goes on" in outcome["msg"], stored(host, "drain")) == ("deferred", False, None)


@pytest.mark.exhaustive
def test_hosts_that_go_on_draining_use_up_the_window_of_every_run(fleet):
    hosts = fleet.light("a=aws-g4dn", "b=aws-g4dn", "c=aws-g4dn", "d=aws-g4dn")
    schedulers = {host.name: Scheduler(host) for host in hosts}
    for host in hosts[:3]:
        host.inject("busy", gpu=0)
    variables = {name: scheduler.variables for name, scheduler in schedulers.items()}
    variables["d"] |= {"gpu_hold": "noisy fan", "gpu_drain_delegate": "localhost"}
    wanted = {"gpu_ecc_enabled": False, "gpu_benchmark_gate": True, "gpu_batch_size": 3}
    for _ in range(2):
        run = run_playbook(fleet, hosts=variables, gpu_drain_keep=True, gpu_busy_timeout=0, **wanted)
        assert sorted(run.statuses.values()) == ["deferred", "deferred", "held", "not_started"], run.output
        assert {name for name, each in schedulers.items() if not each.drained} == {
            name for name, status in run.statuses.items() if status == "not_started"
        }


@pytest.mark.exhaustive
@pytest.mark.booted
@pytest.mark.parametrize("version", ["22.05", further("24.11")])
def test_slurm_shows_the_reason_through_a_reboot_and_the_role_does_not_end_it(fleet, version):
    node, slurm = SlurmNode(fleet, "aws-g4dn", version), {"drain_method": "slurm"}
    second = "Bob's DIMM [slot@4]; 100% = $HOME"
    for given, reason in (("fan", "fan"), (second, f"fan; {second}")):
        assert converge(node.host, slurm | {"hold": given})["status"] == "held"
        assert node.shown() == f"drained: gpufleet hold: {reason}"
    node.host.reboot()
    run = run_playbook(
        fleet, playbook="tests/integration/drain/drain.yml", gpu_drain_method="slurm", gpu_drain_state="resumed"
    )
    assert (run.rc, "The host is not resumed" in run.output) == (0, True), run.output
    assert converge(node.host, slurm)["status"] == "held"
    assert f"gpufleet hold: {reason}" in node.shown()
    node.host.run("rm", "/var/lib/gpufleet/drain.json", check=True)  # As after it was damaged.
    assert converge(node.host, slurm | {"hold": False})["status"] == "changed"
    assert node.shown("%T") == "idle"
