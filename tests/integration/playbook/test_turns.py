"""One host's turn, through the real rollout and engine, with jobs, other runs and faults at chosen moments."""

import fcntl
import os
import signal
from pathlib import Path

import pytest
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.holders import find_holders
from ansible_collections.gpufleet.nvidia.plugins.module_utils._host.machine import Machine
from support.mig import modes, placed, query, split
from support.modules import run_module
from support.sweeps import at_every_write
from support.turns import CutOff, Scheduler, converge, once, reboots

pytestmark = pytest.mark.slow
ECC_OFF, ECC_ON, REBOOT = {"ecc_enabled": False}, {"ecc_enabled": True}, {"allow_reboot": True}
DRAIN = {"method": "slurm"}
LAYOUT = {"mig_layout": [{"profiles": {"7g": 1}}]}


def files(host):
    return {path: path.read_bytes() for path in host.root.glob("**/gpufleet/*.json")}


def test_a_failed_host_stays_first_while_its_reboot_is_outstanding(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("ecc-errors", gpu=0)
    assert converge(host, ECC_OFF)["status"] == "failed"
    assert run_module(host, "plan_info", **ECC_OFF)["rollout"] == "first"


def test_a_change_after_the_operators_own_reboot_is_a_new_one_and_keeps_what_was_made_since(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    assert converge(host, ECC_OFF)["status"] == "reboot_required"
    host.reboot()
    split(host, 0, "3g.40gb@0")
    assert converge(host, ECC_ON | REBOOT)["status"] == "changed"
    assert placed(host) == ["3g.40gb@0"]
    assert "turn ECC off at the next reboot" in str(run_module(host, "plan_info", rollback=True)["steps"])


def test_a_change_that_worked_and_was_rolled_back_may_be_tried_again(fleet):
    host = fleet.light("h=aws-g4dn")
    for verb in ("setup", "rollback", "setup"):
        assert converge(host, ECC_OFF | REBOOT, verb=verb)["status"] == "changed"
    assert (reboots(host), modes(host, "ecc")) == (3, ["Disabled, Disabled"])


@pytest.mark.parametrize("moment", ["set_ecc", "note_reboot"])
def test_a_job_that_arrives_after_ecc_is_staged_defers_the_host_and_blocks_nobody(fleet, moment):
    host = fleet.light("h=aws-g4dn")
    scheduler = Scheduler(host)
    wanted = ECC_OFF | REBOOT | scheduler.declared | {"busy_timeout": 0}
    ended = converge(host, wanted, at_write=once(moment, lambda: host.inject("busy", gpu=0, name="train")))
    assert (ended["status"], ended["halts"], reboots(host), scheduler.drained) == ("deferred", False, 0, False)
    assert ("train" in ended["msg"], modes(host, "ecc")) == (True, ["Enabled, Disabled"])
    assert run_module(host, "plan_info", **ECC_OFF, **REBOOT)["rollout"] == "none"
    host.inject("idle")
    assert (converge(host, wanted)["status"], reboots(host)) == ("changed", 1)


def test_the_order_to_reboot_is_given_under_the_hosts_lock(fleet):
    host, locked = fleet.light("h=aws-g4dn"), []

    def try_the_lock():
        with (host.root / "run/gpufleet.lock").open() as lock, pytest.raises(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        locked.append(True)

    assert converge(host, ECC_OFF | REBOOT, at_write=once("shutdown", try_the_lock))["status"] == "changed"
    assert locked == [True]


def test_waiting_names_the_job_and_ends_when_it_does(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    host.inject("busy", gpu=0, name="train")
    ended = converge(
        host,
        LAYOUT | {"busy_timeout": 600},
        before=lambda request: request["operation"] == "wait" and host.inject("idle"),
    )
    assert (ended["status"], placed(host)) == ("changed", ["7g.80gb@0"])
    assert ended["lines"][0].startswith("waits, with 10 min left: ")
    assert "train" in ended["lines"][0]


@at_every_write(4)
def test_a_run_that_another_has_superseded_writes_nothing_more(fleet, step):
    """The later run takes the host before each execution of the earlier one in turn, and fails there."""
    for nth in range(3, 100, step):
        host = fleet.light(f"h{nth}=aws-g4dn")
        scheduler, executions, left = Scheduler(host), [], []
        wanted = ECC_OFF | REBOOT | scheduler.declared

        def take_over(request, host=host, wanted=wanted, executions=executions, left=left, nth=nth):
            executions.append(request["details"].get("stage"))
            if len(executions) == nth:
                converge(host, wanted, before=die_after_opening())
                left.append((files(host), host.log()))

        ended = converge(host, wanted, before=take_over)
        if not left:
            break
        assert (ended["status"], "taken over" in ended["msg"]) == ("failed", True), (executions, ended)
        assert (files(host), host.log()) == left[0], executions
    assert nth > 5


def die_after_opening():
    changes = []

    def before(request):
        if changes and request["operation"] != "change":
            raise CutOff
        changes.extend([True] * (request["operation"] == "change"))

    return before


def test_a_step_that_was_not_made_fails_the_host_though_a_reboot_is_staged(fleet):
    host = fleet.light("h=aws-g4dn")
    undo_it = once("state.json", lambda: host.run("nvidia-smi", "-pl", 70, check=True))
    ended = converge(host, ECC_OFF | {"settings": {"power_limit": 60}}, at_write=undo_it)
    assert (ended["status"], "set power limit to 60 W" in ended["msg"]) == ("failed", True), ended


def test_the_steps_that_wait_for_a_reboot_are_named(fleet):
    ended = converge(fleet.light("h=aws-p4d"), {"mig_layout": [{"gpus": 0, "profiles": {"7g": 1}}]})
    assert (ended["status"], "run again to finish these: mig" in ended["msg"]) == ("reboot_required", True), ended


def test_the_undo_runs_when_the_nvml_child_dies_between_calls(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")

    def kill_the_child():
        (child,) = (pid for pid in processes_in(host.root) if "libnvidia-ml" in Path(f"/proc/{pid}/maps").read_text())
        os.kill(child, signal.SIGKILL)
        while Path(f"/proc/{child}/cwd").exists():
            pass

    ended = converge(host, LAYOUT, at_write=once("destroy_instance", kill_the_child))
    assert (ended["status"], placed(host)) == ("failed", ["3g.40gb@4"])
    assert "The previous layout is back" in ended["msg"]


def processes_in(folder):
    return [int(path.parent.name) for path in Path("/proc").glob("[0-9]*/cwd") if os.path.realpath(path) == str(folder)]


def test_what_cannot_be_put_back_and_a_drain_that_stays_are_findings(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    split(host, 0, "3g.40gb@4")
    scheduler = Scheduler(host)

    def break_the_gpu(request):
        if reboots(host):
            host.inject("fail-write", nth=1, count="all")
            host.inject("xid", gpu=0)

    ended = converge(host, ECC_OFF | REBOOT | scheduler.declared, before=break_the_gpu)
    said = " ".join(finding["message"] for finding in ended["findings"])
    assert (ended["status"], scheduler.drained) == ("failed", True)
    assert "cannot be put back" in said
    assert "until gpu_repair" in said


def test_a_reboot_that_the_plan_could_not_foresee_gets_its_drain_first(fleet):
    host = fleet.light("h=aws-g4dn")
    scheduler, drained = Scheduler(host), []
    host.run("nvidia-smi", "-e", 0, check=True)

    def at_write(what):
        if what == "set_ecc" and not reboots(host):  # Somebody reboots before the cancelling is seen to have worked.
            host.run("nvidia-smi", "-e", 0, check=True)
            host.reboot()
            host.run("nvidia-smi", "-e", 1, check=True)
        drained.extend([scheduler.drained] * (what == "shutdown"))

    ended = converge(host, ECC_ON | REBOOT | scheduler.declared, at_write=at_write)
    assert (ended["status"], drained, scheduler.drained) == ("changed", [True], False), ended


def test_tags_do_not_close_a_failed_change_that_they_do_not_cover(fleet):
    host = fleet.light("h=lambda-h100-pcie")
    wanted = LAYOUT | {"settings": {"power_limit": 300}}
    host.inject("fail-write", nth=1)
    assert converge(host, wanted, tags=["mig"])["status"] == "failed"
    assert converge(host, wanted, tags=["settings"])["status"] == "refused"
    assert (converge(host, wanted, tags=["mig"])["status"], query(host, "power.limit")) == ("changed", ["350.00 W"])


def test_the_benchmark_gate_makes_any_change_wait_for_an_idle_host(fleet):
    host = fleet.light("h=aws-g4dn")
    host.inject("busy", gpu=0)
    request = {"settings": {"power_limit": 60}, "benchmark_gate": True}
    assert run_module(host, "plan_info", **request)["status"] == "deferred"
    assert run_module(host, "plan_info", drain=DRAIN, **request)["steps"][0]["resource"] == "drain"


def test_our_own_nvml_worker_is_no_holder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUFLEET_ROOT", str(tmp_path))
    for pid, parent in ((10, os.getpid()), (11, 1)):
        (tmp_path / f"proc/{pid}/fd").mkdir(parents=True)
        (tmp_path / f"proc/{pid}/fd/3").symlink_to("/dev/nvidia0")
        (tmp_path / f"proc/{pid}/status").write_text(f"Name:\tpython3\nPid:\t{pid}\nPPid:\t{parent}\n")
    assert [holder.process.pid for holder in find_holders(Machine())] == [11]
