import os
import subprocess
from pathlib import Path

import pytest
from support.modules import BIN, PROJECT, WIDE, Run

# It gives `host` and `hosts`. pytest finds it unasked too, unless .venv is older than the plugin.
pytest_plugins = ["gpusim.pytest_plugin"]


@pytest.fixture(scope="session")
def inventories():
    """As molecule gives them to Ansible."""
    ephemeral, scenario = (Path(os.environ[f"MOLECULE_{name}_DIRECTORY"]) for name in ("EPHEMERAL", "SCENARIO"))
    return ephemeral / "inventory", scenario / "hosts.yml"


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
def play(inventories):
    """Runs a playbook on the scenario's inventory, for runs that are not one of molecule's steps."""

    def run(*arguments):
        argv = [BIN / "ansible-playbook", *(f"--inventory={source}" for source in inventories), *arguments]
        plain = {"ANSIBLE_FORCE_COLOR": "0", "ANSIBLE_NOCOLOR": "1"}
        done = subprocess.run(argv, cwd=PROJECT, env=os.environ | plain | WIDE, capture_output=True, text=True)
        return Run(done.returncode, done.stdout + done.stderr)

    return run
