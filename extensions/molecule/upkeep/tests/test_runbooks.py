"""Follows the manual's pages on patching and repairing, from an installed tarball. The tests run in this order."""

import json
import re
import tarfile
import time
from pathlib import Path

import pytest
from support.manual import Page, build_tarball, install
from support.modules import Run

DRIVER = "580.105.08"


@pytest.fixture(scope="module")
def project(tmp_path_factory, inventories):
    folder, (ephemeral, own) = tmp_path_factory.mktemp("project"), inventories
    install(folder, build_tarball(tmp_path_factory.mktemp("build")), *ephemeral.iterdir(), own)
    return folder


@pytest.fixture
def follow(project, hosts):
    def on_a_host(command):
        if command.startswith("ansible-playbook"):
            return None
        over_ssh = re.match(r"ssh (\w+) sudo (.*)", command)
        done = hosts[over_ssh[1]].run(over_ssh[2]) if over_ssh else hosts["head"].run(command)
        return Run(done.rc, done.stdout)

    return lambda name: Page(f"jobs/{name}.md", project, on_a_host)


def test_a_kernel_update_rolls_through_while_a_job_runs_and_finishes(follow, hosts, nodes, out_of_service):
    page, old = follow("patch-kernel"), hosts["gpu1"].check_output("uname -r")
    planned = page.next()
    (new,) = set(re.findall(r"next kernel: install (\S+)", planned.output))
    assert ("wireless-regdb: update from" in planned.output, new != old) == (True, True)
    assert [node.writes("reboot") for node in nodes.values()] == [[], []]

    assert page.next().statuses == {"gpu1": "changed"}
    run = page.next()
    assert run.statuses == {"head": "skipped", "gpu1": "ok", "gpu2": "changed"}
    assert re.search(r"gpu2 waits, .* job \d+ of root", " ".join(run.output.split()))
    assert (page.next().statuses, page.is_finished) == ({"head": "skipped", "gpu1": "ok", "gpu2": "ok"}, True)

    for node in nodes.values():
        assert (node.check_output("uname -r"), node.driver_versions(), len(node.writes("reboot"))) == (new, {DRIVER}, 1)
    assert hosts["gpu2"].file("/var/tmp/train.log").content_string == f"started {DRIVER}\nfinished {DRIVER}\n"
    assert "Name=train JobState=COMPLETED" in hosts["head"].file("/var/log/slurm/jobs.log").content_string
    assert out_of_service() == {}


def test_sick_nodes_drain_themselves_and_a_repair_returns_the_one_it_can(follow, hosts, out_of_service, project):
    page = follow("repair-gpu")
    hosts["gpu1"].inject("xid", gpu=0, code=119)
    hosts["gpu2"].inject("memory-repair", gpu=0, status="failed")
    deadline = time.monotonic() + 180
    while len(out_of_service()) < 2 and time.monotonic() < deadline:
        time.sleep(2)
    assert "gpufleet hold: GPU 0 could not remap a faulty memory row" in page.next().output
    assert out_of_service()["gpu1"].startswith("gpufleet hold: GPU 0")
    assert "failure  row_remapping" in page.next(fails=True).output
    assert "GPU 0: reset" in page.next().output

    run = page.next(fails=True)
    assert (run.rc, run.statuses) == (2, {"head": "skipped", "gpu1": "changed", "gpu2": "held"}), run.output
    assert (list(out_of_service()), len(hosts["gpu1"].writes("reboot"))) == (["gpu2"], 1)
    assert hosts["head"].check_output("timeout 120 srun --gres=gpu:1 hostname") == "gpu1"
    case = json.loads((project / "reports/repair/report.json").read_text())["hosts"]["gpu2"]["case"]
    assert [gpu["serial"] for gpu in case["gpus"]] == hosts["gpu2"].query("serial")
    (archive,) = project.glob("reports/repair/evidence-gpu2-*.tar.gz")
    with tarfile.open(archive) as opened:
        assert {"nvidia-bug-report.log.gz", "gpus.json"} <= {Path(name).name for name in opened.getnames()}

    assert page.next().statuses == {"gpu2": "held"}
    assert out_of_service()["gpu2"].startswith("gpufleet hold: waiting for a new GPU, case 4711; GPU 0 could not")
    assert (page.next(fails=True).statuses, list(out_of_service())) == ({"gpu2": "held"}, ["gpu2"])
    hosts["gpu2"].inject("clear")
    assert (page.again().statuses, out_of_service()) == ({"gpu2": "changed"}, {})
    assert page.is_finished
