"""Runs ansible-playbook as a user would, for the benchmarks."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import yaml
from support.fleet import FleetFixture
from support.modules import BIN, PROJECT, WIDE, Run


class Cost(NamedTuple):
    wall: float
    # Of the ansible-playbook process itself.
    cpu: float
    peak_mib: float


@contextlib.contextmanager
def new_fleet():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        fleet = FleetFixture(Path(folder))
        try:
            yield fleet
        finally:
            fleet.down()


def one_task(fleet, module, **arguments):
    """A playbook that has only this."""
    play = {"hosts": "all", "gather_facts": False, "become": True, "tasks": [{module: arguments}]}
    (path := fleet.folder / f"{module}.yml").write_text(json.dumps([play]))
    return path


def play(fleet, playbook, variables, *options, expect=(), project=PROJECT):
    """Exits unless the run passes, and each host ends with one of the statuses in `expect`."""
    (wanted := fleet.folder / "wanted.yml").write_text(yaml.safe_dump({"all": {"vars": variables}}))
    command = [BIN / "ansible-playbook", "-i", fleet.inventory, "-i", wanted, playbook, *options]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | WIDE
    with (fleet.folder / "output").open("w+") as output:
        started = time.perf_counter()
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        process = subprocess.Popen(command, cwd=project, env=environment, **streams)
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        wall = time.perf_counter() - started
        ticks = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        _pid, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        run = Run(status, output.read())
    if status or (expect and not set(run.statuses.values()) <= set(expect)):
        sys.exit(f"{playbook} did not end as {' or '.join(expect) or 'passed'}:\n{run.output[-3000:]}")
    return Cost(wall, sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), usage.ru_maxrss / 1024)
