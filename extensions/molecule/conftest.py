import os
import subprocess
from pathlib import Path

import pytest
from gpusim.fleet import Fleet
from support.inspection import InspectedHost
from support.modules import BIN, PROJECT, WIDE, Run

SCRATCH = Path(os.environ["MOLECULE_EPHEMERAL_DIRECTORY"])


@pytest.fixture(scope="session")
def hosts():
    """The scenario's hosts, by name."""
    folder = SCRATCH / "fleet"
    found = {name: InspectedHost(folder, name) for name in Fleet(folder).names()}
    assert found, "No host is up. Run `molecule converge` first."
    for each in found.values():
        each.finish_booting()
    return found


@pytest.fixture(scope="session")
def host(hosts):
    """The host of a scenario that has one."""
    (only,) = hosts.values()
    return only


@pytest.fixture(scope="session")
def nodes(hosts):
    return {name: host for name, host in hosts.items() if name != "head"}


@pytest.fixture(scope="session")
def out_of_service(hosts):
    """Asks Slurm for the reason of each node that takes no jobs."""

    def ask():
        lines = hosts["head"].check_output("sinfo --list-reasons --Node --noheader --format='%N %E'").splitlines()
        return dict(line.split(None, 1) for line in lines)

    return ask


@pytest.fixture(scope="session")
def play():
    """Runs a playbook on the scenario's inventory, for runs that are not one of molecule's steps."""

    def run(*arguments):
        argv = [BIN / "ansible-playbook", "--inventory", SCRATCH / "inventory", *arguments]
        plain = {"ANSIBLE_FORCE_COLOR": "0", "ANSIBLE_NOCOLOR": "1"}
        done = subprocess.run(argv, cwd=PROJECT, env=os.environ | plain | WIDE, capture_output=True, text=True)
        return Run(done.returncode, done.stdout + done.stderr)

    return run
