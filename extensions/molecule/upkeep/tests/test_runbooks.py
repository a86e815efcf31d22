"""Follows the manual's two runbooks, with the commands as they stand there. The tests run in this order."""

import json
import re
import shlex
import time

import pytest
from support.modules import PROJECT

DRIVER = "580.105.08"


def commands(heading):
    section = (PROJECT / "docs/jobs/patch-kernel.md").read_text().partition(f"## {heading}\n")[2].partition("\n## ")[0]
    lines = "".join(re.findall(r"```sh\n(.*?) *```", section, re.S)).replace("\\\n", "").splitlines()
    return [shlex.split(line) for line in lines]


@pytest.fixture
def follow(play, hosts, tmp_path):
    """The manual's inventory, report folder and failed host become the scenario's."""

    def run(words):
        words = [word.replace("gpu-07", "gpu2").replace("=reports", f"={tmp_path}") for word in words]
        if words[0] == "ansible-playbook":
            assert words[1:3] == ["-i", "inventory.yml"]
            return play(*words[3:])
        host, words = (hosts[words[1]], words[3:]) if words[0] == "ssh" else (hosts["head"], words)
        return host.run(shlex.join(words))

    return run


def test_a_kernel_update_rolls_through_while_a_job_runs_and_finishes(follow, hosts, nodes, out_of_service):
    plan, canary, rest, audit = commands("A kernel update")
    old = hosts["gpu1"].check_output("uname -r")
    planned = follow(plan)
    (new,) = set(re.findall(r"next kernel: install (\S+)", planned.output))
    assert ("wireless-regdb: update from" in planned.output, new != old) == (True, True)
    assert [node.writes("reboot") for node in nodes.values()] == [[], []]

    run = follow([word.replace("gpu-01", "gpu1") for word in canary])
    assert run.statuses == {"gpu1": "changed"}, run.output
    run = follow(rest)
    assert run.statuses == {"head": "skipped", "gpu1": "ok", "gpu2": "changed"}, run.output
    assert re.search(r"gpu2 waits, .* job \d+ of root", run.output)
    assert follow(audit).statuses == {"head": "skipped", "gpu1": "ok", "gpu2": "ok"}

    for node in nodes.values():
        assert (node.check_output("uname -r"), node.driver_versions(), len(node.writes("reboot"))) == (new, {DRIVER}, 1)
    assert hosts["gpu2"].file("/var/tmp/train.log").content_string == f"started {DRIVER}\nfinished {DRIVER}\n"
    assert "Name=train JobState=COMPLETED" in hosts["head"].file("/var/log/slurm/jobs.log").content_string
    assert out_of_service() == {}


def test_sick_nodes_drain_themselves_and_a_repair_returns_the_one_it_can(follow, hosts, out_of_service, tmp_path):
    reasons, health, plan, repair, park, release = commands("A GPU has failed")
    hosts["gpu1"].inject("xid", gpu=0, code=119)
    hosts["gpu2"].inject("memory-repair", gpu=0, status="failed")
    deadline = time.monotonic() + 180
    while len(out_of_service()) < 2 and time.monotonic() < deadline:
        time.sleep(2)
    assert "gpufleet hold: GPU 0 could not remap a faulty memory row" in follow(reasons).stdout
    assert out_of_service()["gpu1"].startswith("gpufleet hold: GPU 0")
    assert "failure  row_remapping" in follow(health).stdout
    assert "GPU 0: reset" in follow(plan).output

    run = follow(repair)
    assert (run.rc, run.statuses) == (0, {"head": "skipped", "gpu1": "changed", "gpu2": "held"}), run.output
    assert (list(out_of_service()), len(hosts["gpu1"].writes("reboot"))) == (["gpu2"], 1)
    assert hosts["head"].check_output("timeout 120 srun --gres=gpu:1 hostname") == "gpu1"
    case = json.loads((tmp_path / "report.json").read_text())["hosts"]["gpu2"]["case"]
    assert [gpu["serial"] for gpu in case["gpus"]] == hosts["gpu2"].query("serial")
    assert hosts["gpu2"].file(f"{case['evidence']}/nvidia-bug-report.log.gz").size > 0

    assert follow(park).statuses == {"gpu2": "held"}
    assert out_of_service() == {"gpu2": "gpufleet hold: waiting for a new GPU, case 4711"}
    assert (follow(release).statuses, list(out_of_service())) == ({"gpu2": "held"}, ["gpu2"])
    hosts["gpu2"].inject("clear")
    assert (follow(release).statuses, out_of_service()) == ({"gpu2": "changed"}, {})
