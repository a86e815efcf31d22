"""Ansible's workers outlive an ansible-playbook that is killed, and must then begin nothing."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from support.cores import core_bin
from support.modules import BIN, PROJECT
from support.reuse import spare_packing
from support.sweeps import further
from support.turns import Scheduler

pytestmark = pytest.mark.slow


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


@pytest.mark.parametrize(("ending", "core"), [(signal.SIGKILL, None), further(signal.SIGHUP, "newest")])
def test_no_host_is_changed_once_the_run_is_killed_in_a_drains_wait(fleet, ending, core):
    """One worker waits for the host's job, and the other for its turn."""
    hosts, programs = fleet.light("a=aws-g4dn", "b=aws-g4dn"), core_bin(core) if core else BIN
    schedulers = {host.name: Scheduler(host) for host in hosts}
    for scheduler in schedulers.values():
        scheduler.set_jobs("job 7\n")
    wanted, output = fleet.folder / "wanted.json", fleet.folder / "output"
    own = {
        name: each.variables | {"gpu_ecc_enabled": False, "gpu_benchmark_gate": True}
        for name, each in schedulers.items()
    }
    wanted.write_text(json.dumps({"all": {"hosts": own}}))
    command = [programs / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, "gpu_setup.yml"]
    with output.open("w") as log:
        main = subprocess.Popen(
            ["env", "--default-signal=HUP", *command],  # A suite under nohup would hand on that it is ignored.
            cwd=PROJECT,
            env=os.environ | spare_packing(programs) | {"ANSIBLE_LOCAL_TEMP": str(fleet.folder / "tmp")},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    workers = []
    try:
        wait_until(lambda: "waits, with" in output.read_text() or main.poll() is not None)
        for children in Path(f"/proc/{main.pid}/task").glob("*/children"):
            workers += map(int, children.read_text().split())
        assert len(workers) == 2, output.read_text()
        os.killpg(main.pid, ending)
        main.wait()
        for scheduler in schedulers.values():
            scheduler.set_jobs("")
        wait_until(lambda: not any(map(is_alive, workers)))
    finally:
        for pid in filter(is_alive, (main.pid, *workers)):
            os.kill(pid, signal.SIGKILL)
    assert [host.log() for host in hosts] == [[], []]
    assert sorted(each.drained for each in schedulers.values()) == [False, True]
