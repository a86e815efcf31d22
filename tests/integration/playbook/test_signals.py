"""What a pipeline relies on: gpu_fail_on, junit.xml, an approved plan, and output that fits its terminal."""

import os
import re
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from support.modules import BIN, PROJECT, run_playbook

pytestmark = pytest.mark.slow
SLICED = {"gpu_mig_layout": [{"profiles": {"1g": "max"}}]}


def test_each_signal_fails_its_own_hosts_and_junit_agrees(fleet):
    names = ("drift", "warning", "reboot", "lenient", "sound")
    hosts = dict(zip(names, fleet.light(*(f"{name}=aws-g4dn" for name in names), "cpu=cpu-only"), strict=False))
    hosts["warning"].inject("xid", gpu=0, code=13)
    hosts["reboot"].run("nvidia-smi", "-e", "0", check=True)
    drifts = {"gpu_settings": [{"persistence_mode": True}]}
    own = {
        "drift": drifts,
        "lenient": drifts | {"gpu_fail_on": "reboot_required"},
        "reboot": {"gpu_ecc_enabled": False, "gpu_fail_on": "reboot_required"} | drifts,
    }
    wanted = {"gpu_fail_on": "Drift, warning,reboot_required", "gpu_report_dir": str(fleet.folder / "out")}
    run = run_playbook(fleet, playbook="gpu_audit.yml", hosts=own, **wanted)
    assert (run.rc, run.statuses["drift"], run.statuses["warning"]) == (2, "would_change", "ok")
    suite = ElementTree.parse(fleet.folder / "out/junit.xml").find("testsuite")
    failed = {case.get("name"): failure.get("message") for case in suite for failure in case.findall("failure")}
    assert {name: message.partition(",")[0] for name, message in failed.items()} == {
        "drift": "drift",
        "warning": "warning",
        "reboot": "reboot_required",
    }
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == ["6", "3", "1"]
    assert run.output.count("which gpu_fail_on names") >= 3


def test_only_the_approved_steps_are_taken(fleet):
    names = ("same", "edited", "new", "done")
    hosts = fleet.light(*(f"{name}=lambda-h100-pcie" for name in names))
    plan, own = fleet.folder / "plan/report.json", {"same": SLICED, "edited": SLICED}
    run_playbook(fleet, "--check", hosts=own, gpu_report_dir=str(plan.parent))
    own |= {"edited": {"gpu_mig_layout": [{"profiles": {"7g": 1}}]}, "new": SLICED}
    run = run_playbook(fleet, "-e", f"gpu_approved_plan={plan}", hosts=own, gpu_report_dir=str(plan.parent))
    assert run.statuses == {"same": "changed", "edited": "refused", "new": "refused", "done": "ok"}
    assert ("has changed since" in run.table["edited"][1], "no steps for this host" in run.table["new"][1]) == (
        True,
        True,
    )
    assert [bool(host.log()) for host in hosts] == [True, False, False, False]
    assert (
        "not of a plan"
        in run_playbook(fleet, "-e", f"gpu_approved_plan={plan}", "--limit=new", hosts=own).table["new"][1]
    )


@pytest.mark.exhaustive
def test_a_host_that_changes_while_it_waits_for_its_turn_is_refused(fleet):
    _first, second = fleet.light("a=lambda-h100-pcie", "b=lambda-h100-pcie")
    tasks, plan = fleet.folder / "tasks.yml", fleet.folder / "plan/report.json"
    tasks.write_text(f"- ansible.builtin.command: {second.root}/usr/bin/nvidia-smi mig -cgi 3g.40gb\n")
    second.run("nvidia-smi", "-mig", "1", check=True)
    own = {"a": {"gpu_tasks_before": str(tasks)}}
    run_playbook(fleet, "--check", hosts=own, gpu_report_dir=str(plan.parent), **SLICED)
    run = run_playbook(fleet, hosts=own, gpu_approved_plan=str(plan), **SLICED)
    assert (run.statuses, len(second.log())) == ({"a": "changed", "b": "refused"}, 2), run.output


@pytest.mark.parametrize(("by_hand", "status"), [("-L", "changed"), ("mig -i 0 -cgi 3g.40gb", "refused")])
def test_the_approval_is_checked_again_after_a_wait_for_jobs(fleet, by_hand, status):
    host = fleet.light("a=generic,gpus=h100-80gb-sxm*2")
    host.run("nvidia-smi", "-i", "0", "-mig", "1", check=True)
    host.inject("busy", gpu=1)
    plan, wanted = fleet.folder / "plan/report.json", {"gpu_busy_timeout": 60, **SLICED}
    run_playbook(fleet, "--check", gpu_report_dir=str(plan.parent), **wanted)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_playbook, fleet, gpu_approved_plan=str(plan), **wanted)
        while not (running.done() or (host.root / "var/lib/gpufleet/change.json").exists()):
            time.sleep(0.05)
        host.run("nvidia-smi", *by_hand.split(), check=True)
        host.inject("idle", gpu=1)
    assert running.result().statuses == {"a": status}, running.result().output


def test_consent_is_a_part_of_what_is_approved(fleet):
    host, plan = fleet.light("a=lambda-h100-pcie"), fleet.folder / "plan/report.json"
    run_playbook(fleet, "--check", gpu_report_dir=str(plan.parent), **SLICED)
    run = run_playbook(fleet, gpu_approved_plan=str(plan), gpu_allow_reload=True, **SLICED)
    assert (run.statuses, host.log()) == ({"a": "refused"}, [])


def test_lines_fit_a_terminal_whose_width_no_variable_gives(fleet):
    fleet.light("a-host-with-a-long-name-that-takes-up-room=xe9680-h100")
    ours, theirs = os.openpty()
    termios.tcsetwinsize(theirs, (24, 70))
    environment = {name: value for name, value in os.environ.items() if name != "COLUMNS"} | {"ANSIBLE_NOCOLOR": "1"}
    command = [BIN / "ansible-playbook", "-i", fleet.inventory, "gpu_audit.yml"]
    subprocess.run(command, cwd=PROJECT, env=environment, stdin=theirs, stdout=theirs, stderr=theirs, check=True)
    rows = os.read(ours, 1 << 16).decode().partition("DETAIL")[2].partition("TASK")[0].splitlines()
    for descriptor in (ours, theirs):
        os.close(descriptor)
    assert 40 < max(map(len, rows)) <= 70


def test_like_gpus_and_hosts_share_lines_that_fit_the_terminal(fleet):
    hosts = fleet.light(*(f"gpu-0{number}=xe9680-h100" for number in range(1, 5)))
    for gpu in range(8):
        hosts[3].inject("busy", gpu=gpu, name="train.py", pid=4000)
    wanted = {"gpu_ecc_enabled": False, **SLICED}
    run = run_playbook(fleet, "--check", "--diff", environment={"COLUMNS": "80"}, **wanted)
    ours = "".join(re.findall(r"^TASK \[Show .*?(?=^TASK|^PLAY)", run.output, re.M | re.S))
    assert max(map(len, ours.splitlines())) <= 80
    assert "gpu-[01:03]: plan" in ours
    assert "GPUs 0-7: turn ECC off" in ours
    assert "ECC off (GPUs 0-7)" in run.table["gpu-02"][1]
    assert run.table["gpu-04"][1].count("train.py") == 1, run.table["gpu-04"]
